experiments:
  {{ name }}{{ suffix }}:
    features: {{ name }}{{ suffix }}
    split: "{{ corpus }}"
    seed: 0
    inner_folds: {{ inner_folds | default(4) }}
    model: {kind: head, epochs: 10, learning_rate: 0.1, ridge: {{ ridge | default(4) }}}
