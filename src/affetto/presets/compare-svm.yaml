{% include "_split.yaml" %}
features:
  compare{{ suffix }}: {clips: "{{ corpus }}", kind: compare, edition: IS13, trim: true}
experiments:
  compare-svm{{ suffix }}:
    features: compare{{ suffix }}
    split: "{{ corpus }}"
    inner_folds: 3
    model: {kind: svm, c: 0.01}
