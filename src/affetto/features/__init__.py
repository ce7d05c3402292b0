"""From sound to arrays."""

KINDS = {
    "whisper": "affetto.features.whisper:Whisper",
    "wav2vec2": "affetto.features.wav2vec2:Wav2vec2",
    "compare": "affetto.features.compare:Compare",
    "mfcc": "affetto.features.mfcc:Mfcc",
}
