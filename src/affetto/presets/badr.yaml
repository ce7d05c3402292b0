{# Badr et al.'s networks, narrower and trained for less time, so that two cores will do. #}
{% from "_badr-data.yaml" import reduced, reduced_convlstm with context %}
{% set cnn = "kind: badr-cnn, filters: [32, 32, 16], epochs: 60, " ~ reduced %}
{% set cnn_1 = cnn ~ ", optimiser: sgd, learning_rate: 0.05" %}
{% set cnn_2 = cnn ~ ", learning_rate: 0.002" %}
{% set convlstm = reduced_convlstm %}
{% set size = "" %}
{% include "_badr.yaml" %}
