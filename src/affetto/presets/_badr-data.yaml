{% set task = 'clips: "%s", labels: gender-valence' % corpus %}
{% set mfcc = "kind: mfcc, rate: 44100, level: false, pre_emphasis: 0.97, window: 2048, hop: 512, bands: 128, coefficients: 13" %}
{% set copies = corpus ~ "-hiss-pitch" %}
{% macro shared() %}
splits:
  valence-speakers{{ suffix }}: { {{ task }}, protocol: speakers, folds: 4}
augmentations:
  {{ copies }}: {clips: "{{ corpus }}", rate: 44100, copies: [[hiss], [pitch]]}
{% endmacro %}
{% set reduced = "reduced: true, schedule: one-cycle, dropout: 0.2, norm_momentum: 0.9, mixed_precision: true" %}
{% set reduced_convlstm = "kind: convlstm, filters: 32, units: 64, lstm_layers: 2, epochs: 60, learning_rate: 0.003, " ~ reduced %}
