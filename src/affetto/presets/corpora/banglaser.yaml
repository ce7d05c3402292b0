downloads:
  banglaser:
    url: https://data.mendeley.com/public-api/zip/t9h6p943xy/download/5
    corpus: banglaser
    clips: 1466
    sha256: 1fc3f34c3dc455a2a0ebdd9eb3fa98dc61a078a0829377d6fa3e1afb6c5d20fc
    exact: false  # the digest is of a copy, which may differ from the authors' files
corpora:
  banglaser: {raw: banglaser, kind: banglaser}
