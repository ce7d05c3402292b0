"""The demo corpus: generated babble whose pitch, pace and voice follow an emotion.

It shows that the pipeline runs. Its scores say nothing about real speech.
"""

import csv
from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
import soundfile

from affetto.corpora.voice import RATE_HZ, Prosody, Voice, speak

PROSODY = {
    # pitch, melody, slope (semitones); syllables a second; tilt; breath; tremor (semitones)
    "neutral": Prosody(0, 1.2, -2, 4.6, 0.0, 0.03, 0.0),
    "calm": Prosody(-2, 0.8, -1, 3.5, -0.3, 0.08, 0.0),
    "happiness": Prosody(5, 3.5, 0, 5.2, 0.3, 0.03, 0.0),
    "sadness": Prosody(-1, 0.7, -4, 3.0, -0.5, 0.25, 0.35),
    "anger": Prosody(3, 2.5, -5, 5.6, 0.8, 0.02, 0.0),
    "fear": Prosody(8, 1.2, 1, 6.2, 0.1, 0.2, 0.8),
    "disgust": Prosody(-3, 2.4, -6, 3.3, 0.45, 0.1, 0.15),
    "surprise": Prosody(5, 2.0, 9, 4.2, 0.1, 0.1, 0.0),
}


def build_demo(
    folder: Path,
    speakers: int = 12,
    takes: int = 3,
    seed: int = 0,
    emotions: Sequence[str] = tuple(PROSODY),
) -> Path:
    """Write the clips and give their table. More speakers or takes leave the others unchanged."""
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    rows = [("file", "emotion", "speaker", "gender", "sentence")]
    for speaker, emotion, take in product(range(1, speakers + 1), emotions, range(1, takes + 1)):
        gender, name = "male" if speaker % 2 else "female", f"voice{speaker:02}"
        voice = Voice.draw(gender, np.random.default_rng([seed, speaker]))
        words = np.random.default_rng([seed, 0, take])
        chance = np.random.default_rng([seed, speaker, list(PROSODY).index(emotion), take])
        file = f"audio/generated_{name}_{emotion}_{take}.wav"
        soundfile.write(folder / file, speak(voice, PROSODY[emotion], words, chance), RATE_HZ)
        rows.append((file, emotion, name, gender, f"sentence{take}"))
    with (folder / "labels.csv").open("w", encoding="utf-8", newline="") as table:
        csv.writer(table).writerows(rows)
    return folder / "labels.csv"
