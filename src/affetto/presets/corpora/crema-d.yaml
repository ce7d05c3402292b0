downloads:
  crema-d:
    url: https://codeload.github.com/CheyneyComputerScience/CREMA-D/zip/1658cd342dff90010aa843eaeebd53610a08b1dc
    corpus: crema-d
    clips: 7442
    sha256: 5a926e03e9801b41a6de63f156e29b5630dad7e71ac5fe83c75f04438b6401ea
    lfs:
      - https://media.githubusercontent.com/media/CheyneyComputerScience/CREMA-D/1658cd342dff90010aa843eaeebd53610a08b1dc
      - https://gitlab.com/cs-cooper-lab/crema-d-mirror/-/raw/main
    notice: >-
      CREMA-D's authors ask its users to fill in a form:
      https://docs.google.com/forms/d/e/1FAIpQLSdvOR994_Hsx7OkBU3oCzluXcmxw2P1nr-zBxcPgVBNLdD9Eg/viewform
corpora:
  crema-d: {raw: crema-d, kind: crema-d}
