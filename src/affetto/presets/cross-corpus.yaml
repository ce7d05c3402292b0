{#- `whisper` trained on RAVDESS and on another corpus, each tested on the other. -#}
{% for trained, tested in [("ravdess", corpus), (corpus, "ravdess")] -%}
{% set suffix = "" if trained == "ravdess" else "-" ~ trained -%}
{% set corpus, folds = trained, "benchmark" if trained == "ravdess" else "auto" -%}
{% set name, encoder, layers = "whisper", "openai/whisper-small", [4, 8] -%}
---
{% include "_whisper.yaml" %}
evaluations:
  whisper{{ suffix }}-on-{{ tested }}: {experiment: whisper{{ suffix }}, clips: "{{ tested }}"}
{% endfor %}
