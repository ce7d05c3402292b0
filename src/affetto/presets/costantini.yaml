{# Costantini et al.'s grid, under three protocols, with Weka's defaults for the SVM. #}
{% set sixth = "guilt" if kind == "demos" else "disgust" %}
{% set emotions = ["happiness", "fear", "anger", "sadness", "surprise", sixth] %}
{# The paper takes DEMoS's clips as they are. Others, such as RAVDESS's, may be half silence. #}
{% set features = ("compare-whole" if kind == "demos" else "compare") ~ suffix %}
features:
  {{ features }}: {clips: "{{ corpus }}", kind: compare, edition: IS13, trim: {{ (kind != "demos") | lower }} }
{% for gender in ["male", "female"] %}
{% for count in [6, 5, 4] %}
{% for name, protocol, count_of_folds in [
  ("paper", "leaky-select-first", 10), ("in-fold", "clips", 10), ("speakers", "speakers", "each")
] %}
{% set split = "%s-%s-%s%s" % (gender, count, name, suffix) %}
---
splits:
  {{ split }}:
    clips: "{{ corpus }}"
    gender: {{ gender }}
    emotions: [{{ emotions[:count] | join(", ") }}]
    protocol: {{ protocol }}
    folds: {{ count_of_folds }}
experiments:
{% for values in ["numeric", "discretised"] %}
  cfs-{{ gender }}-{{ count }}-{{ values }}-{{ name }}{{ suffix }}:
    features: {{ features }}
    split: {{ split }}
    bundle: false
    model: {kind: svm, select: true, discretise: {{ (values == "discretised") | lower }}, c: 1, scaling: range, balanced: false, ties: first}
{% endfor %}
{% endfor %}
{% endfor %}
{% endfor %}
