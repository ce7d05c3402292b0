{% include "_split.yaml" %}
augmentations:
  {{ corpus }}-channels:
    clips: "{{ corpus }}"
    copies: [[slower], [faster], [slower, channel], [faster, channel]]
features:
  {{ name }}{{ suffix }}:
    clips: {{ corpus }}-channels
    kind: whisper
    encoder: {{ encoder }}
    layers: {{ layers }}
{% include "_head.yaml" %}
