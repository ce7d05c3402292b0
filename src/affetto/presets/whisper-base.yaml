{% set name, inner_folds = "whisper-base", 0 -%}
{% include "_split.yaml" %}
features:
  whisper-base{{ suffix }}:
    clips: "{{ corpus }}"
    kind: whisper
    encoder: openai/whisper-base
    layers: [2, 4]
{% include "_head.yaml" %}
