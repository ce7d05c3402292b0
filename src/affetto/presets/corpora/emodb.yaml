downloads:
  emodb:
    url: http://emodb.bilderbar.info/download/download.zip
    corpus: emodb
    clips: 535
    sha256: 584ee8b74109ed90cbde079a5997d4299859327b106933933dd0881670cd2fcf
    exact: false  # the digest is of a copy, which may differ from the authors' files
corpora:
  emodb: {raw: emodb, kind: emodb}
