downloads:
  nemo:
    url: https://codeload.github.com/amu-cai/nEMO/zip/66de9999a8f2f605eb5f64841790aa5cb0877782
    corpus: nemo
    clips: 4481
    sha256: 87c7a9609c32db76615eb61925d260bc921a64f903bd1f0644cd122df56844c1
corpora:
  nemo: {raw: nemo, kind: table, table: data.tsv}
