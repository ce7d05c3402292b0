{# What Badr et al. leave open or to future work, each beside the reduced `convlstm`. #}
{% import "_badr-data.yaml" as data with context %}
{% set convlstm, fixed = data.reduced_convlstm, "trim: false, frames: 242" %}
{% set cell = "kind: shi-convlstm, channels: [16, 16], epochs: 20, learning_rate: 0.003, schedule: one-cycle, dropout: 0.2, reduced: true" %}
{{ data.shared() }}
features:
{% for name, settings in [
  ("augmented", fixed ~ ", output: mean"),
  ("coefficients", fixed),
  ("log-mel", fixed ~ ", output: log-mel"),
  ("any-length", "trim: true, output: mean"),
] %}
  badr-{{ name }}{{ suffix }}: {clips: {{ data.copies }}, {{ data.mfcc }}, {{ settings }} }
{% endfor %}
experiments:
{% for name, features, model in [
  ("bidirectional", "augmented", convlstm ~ ", bidirectional: true"),
  ("coefficients", "coefficients", convlstm ~ ", standardise: true"),
  ("log-mel", "log-mel", convlstm ~ ", standardise: true"),
  ("any-length", "any-length", convlstm ~ ", frames: null"),
  ("cell", "coefficients", cell),
] %}
  convlstm-{{ name }}{{ suffix }}:
    features: badr-{{ features }}{{ suffix }}
    split: valence-speakers{{ suffix }}
    seed: 0
    model: { {{ model }} }
{% endfor %}
