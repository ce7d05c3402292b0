{% include "_split.yaml" %}
augmentations:
  {{ corpus }}-noise-pitch:
    clips: "{{ corpus }}"
    copies: [[noise], [pitch]]
features:
  mfcc{{ suffix }}: {clips: {{ corpus }}-noise-pitch, kind: mfcc}
experiments:
  cnn{{ suffix }}:
    features: mfcc{{ suffix }}
    split: "{{ corpus }}"
    seed: 0
    model: {kind: cnn, filters: 64, epochs: 12, learning_rate: 0.003}
