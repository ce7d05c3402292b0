{% set corpus, suffix, folds = "ravdess-nemo", "", "benchmark" -%}
{% set name, encoder, layers = "whisper-pooled", "openai/whisper-small", [4, 8] -%}
pools:
  ravdess-nemo: {corpora: [ravdess, nemo]}
{% include "_whisper.yaml" %}
