{% set name, encoder, layers = "whisper-large", "openai/whisper-large-v3-turbo", [10, 22] -%}
{% set copies, inner_folds, ridge = "two-channels", 3, 2.4 -%}
{% include "_whisper.yaml" %}
