{# The experiments of Badr et al., for the `cnn_1`, `cnn_2` and `convlstm` of one `size`. #}
{% import "_badr-data.yaml" as data with context %}
{{ data.shared() }}
---
splits:
  valence-random{{ suffix }}: { {{ data.task }}, protocol: clips, folds: 5, tested: 1, stratified: false}
  valence-augment-first{{ suffix }}: { {{ data.task }}, protocol: leaky-augment-first, folds: 5, tested: 1}
  valence-split-first{{ suffix }}: { {{ data.task }}, protocol: clips, folds: 5}
features:
{% for name, clips in [("badr", corpus), ("badr-augmented", data.copies)] %}
  {{ name }}{{ suffix }}: {clips: "{{ clips }}", {{ data.mfcc }}, trim: false, output: mean, frames: 242}
{% endfor %}
experiments:
{% for name, features, split, model in [
  ("convlstm-paper", "badr-augmented", "augment-first", convlstm),
  ("convlstm-split-first", "badr-augmented", "split-first", convlstm),
  ("convlstm", "badr-augmented", "speakers", convlstm),
  ("convlstm-plain", "badr", "random", convlstm),
  ("cnn-1", "badr", "random", cnn_1),
  ("cnn-2", "badr", "random", cnn_2),
] %}
  {{ name }}{{ size }}{{ suffix }}:
    features: {{ features }}{{ suffix }}
    split: valence-{{ split }}{{ suffix }}
    seed: 0
    bundle: {{ (name == "convlstm") | lower }}
    model: { {{ model }} }
{% endfor %}
