{# Badr et al.'s networks as published. Their sizes are the models' defaults. #}
{% set cnn_1 = "kind: badr-cnn, optimiser: sgd, learning_rate: 0.0001, epochs: 500" %}
{% set cnn_2 = "kind: badr-cnn, optimiser: adam, learning_rate: 0.0001, epochs: 700" %}
{% set convlstm = "kind: convlstm, learning_rate: 0.0001, betas: [0.5, 0.99], epochs: 250" %}
{% set size = "-full" %}
{% include "_badr.yaml" %}
