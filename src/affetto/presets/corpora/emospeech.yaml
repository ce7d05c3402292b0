downloads:
  emospeech:
    url: https://codeload.github.com/RakshakTeam/emospeech-dataset-v1/zip/85b1ef55e1246a10657590809bc118d6abf136d7
    corpus: emospeech
    clips: 2023
    sha256: 9f5503aa1896d525dffdad5abd78255b6871d9d3d8d16b9a2b7662b6ddf72c63
corpora:
  emospeech: {raw: emospeech, kind: emospeech}
