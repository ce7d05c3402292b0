{# From the built-in model, beside that model as it is and a probe that starts from nothing. #}
{% include "_split.yaml" %}
features:
  general{{ suffix }}: {clips: "{{ corpus }}", {% include "_general-features.yaml" %}}
experiments:
{% for name, model in [
  ("from-general", "kind: transfer, start: general, ridge: 2"),
  ("only-general", "kind: transfer, start: general, learn: false"),
  ("from-nothing", "kind: probe, ridge: 0.8"),
] %}
  {{ name }}{{ suffix }}:
    features: general{{ suffix }}
    split: "{{ corpus }}"
    inner_folds: 4
    bundle: {{ (name == "from-general") | lower }}
    model: { {{ model }} }
{% endfor %}
