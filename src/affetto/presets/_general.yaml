{# The built-in models, which `make general` builds. `tested` lists the test corpora at hand. #}
pools:
  general:
    corpora: [ravdess, crema-d, nemo, banglaser, emodb, emospeech, emotiontts, speechocean762]
    emotions: all
    maps: {ravdess: {calm: neutral}, emospeech: {calm: neutral}, emodb: {boredom: null}}
    # More clips of the same voices gain nothing on other corpora.
    most: {crema-d: 3600, nemo: 1500, emospeech: 600, speechocean762: 1000}
    weights: {crema-d: 0.4, emodb: 2, emospeech: 0.3, emotiontts: 0.6, speechocean762: 0.3}
  general-open:
    corpora: [crema-d, banglaser, emodb, speechocean762]
    emotions: all
    maps: {emodb: {boredom: null}}
    most: {crema-d: 3600, speechocean762: 1000}
    weights: {crema-d: 0.6, emodb: 2, speechocean762: 0.2}
  sample:
    corpora: [ravdess, crema-d, nemo, banglaser, emodb]
    emotions: all
    maps: {ravdess: {calm: neutral}, emodb: {boredom: null}}
    most: {ravdess: 240, crema-d: 240, nemo: 240, banglaser: 240, emodb: 240}
{% for name, ridge in [("general", 32), ("general-open", 20)] %}
---
splits:
  {{ name }}: {clips: {{ name }}, protocol: corpora, map: {calm: neutral}}
augmentations:
  {{ name }}-channels:
    clips: {{ name }}
    copies: [[speed, microphone, channel]]
    more: {speechocean762: [[halting, speed, distant], [halting, distant]]}
features:
  {{ name }}: {clips: {{ name }}-channels, {% include "_general-features.yaml" %}}
experiments:
  {{ name }}:
    features: {{ name }}
    split: {{ name }}
    inner_folds: 3
    model: {kind: probe, ridge: {{ ridge }}, centre_speakers: false, corpus_penalty: 20}
evaluations:
  {{ name }}-adapted: {experiment: {{ name }}, clips: {{ name }}, adapt_on: 20, neutral_on: 3}
  {{ name }}-channels: {experiment: {{ name }}, clips: sample, conditions: [telephone, noise, room]}
{% for corpus in tested %}
  {{ name }}-on-{{ corpus }}: {experiment: {{ name }}, clips: {{ corpus }}}
{% endfor %}
{% endfor %}
