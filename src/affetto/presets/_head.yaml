experiments:
  {{ name }}{{ suffix }}:
    features: {{ name }}{{ suffix }}
    split: "{{ corpus }}"
    seed: 0
    inner_folds: {{ inner_folds | default(4) }}
    model: {kind: head, epochs: 12, learning_rate: 0.02, weight_decay: 0.5}
