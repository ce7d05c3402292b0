downloads:
  ravdess:
    url: https://zenodo.org/records/1188976/files/Audio_Speech_Actors_01-24.zip?download=1
    md5: bc696df654c87fed845eb13823edef8a
corpora:
  ravdess: {raw: ravdess, kind: ravdess}
