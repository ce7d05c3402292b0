downloads:
  emotiontts:
    url: https://codeload.github.com/emotiontts/emotiontts_open_db/zip/5c8ccc80cb11e8de113c25f9ad019dc5d3a8e47b
    corpus: emotiontts
    clips: 300
    sha256: 1bda8c4e9f5c6a49c270a1262ec28bc6c7a6834c3e6fa2451cc02262b3b246a5
corpora:
  emotiontts: {raw: emotiontts, kind: emotiontts}
