downloads:
  ravdess-song:
    url: https://zenodo.org/records/1188976/files/Audio_Song_Actors_01-24.zip?download=1
    md5: 5411230427d67a21e18aa4d466e6d1b9
corpora:
  ravdess-song: {raw: ravdess-song, kind: ravdess, channels: [song]}
