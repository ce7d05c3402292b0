{% set copies = copies | default("channels") -%}
{% include "_split.yaml" %}
augmentations:
  {{ corpus }}-{{ copies }}:
    clips: "{{ corpus }}"
    copies: [{{ "[slower], [faster], " if copies == "channels" }}[slower, channel], [faster, channel]]
features:
  {{ name }}{{ suffix }}:
    clips: {{ corpus }}-{{ copies }}
    kind: whisper
    encoder: {{ encoder }}
    layers: {{ layers }}
{% include "_head.yaml" %}
