splits:
  "{{ corpus }}": {clips: "{{ corpus }}", protocol: speakers, folds: {{ folds }}}
