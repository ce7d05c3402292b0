downloads:
  speechocean762:
    url: https://codeload.github.com/jimbozhang/speechocean762/zip/613968e3b0b789fc33936fb5eba1973176ba7d11
    corpus: speechocean762
    clips: 5000
    sha256: 1d3bdceb993d26b7310b69295b62b9eed912e5d2cba51367d3010e39670c1a67
corpora:
  speechocean762: {raw: speechocean762, kind: speechocean762}
