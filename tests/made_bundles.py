"""A real bundle that needs no training, and recordings for it."""

import numpy as np
import soundfile
from made_recognizers import SENTENCES
from recordings import RATE

from affetto.audio import Sound
from affetto.features.base import parse_features
from affetto.inference.bundle import write_bundle
from affetto.inference.recognizer import Recognizer
from affetto.models.calibration import CalibratedClassifier
from affetto.models.linear_probe import LinearProbe

CLASSES = ["neutral", "anger", "sadness"]


def random_probe(folder, seed=0, **features):
    """A probe on MFCCs, with random weights."""
    features = {"kind": "mfcc", **features}
    frames = parse_features(features, "").extract([Sound(SENTENCES[0], RATE)])[0].astype(float)
    width = frames.shape[1]
    weights = {
        "mean": frames.mean(axis=0),
        "deviation": frames.std(axis=0) + 1e-3,
        "weight": np.random.default_rng(seed).normal(size=(len(CLASSES), width)),
        "bias": np.zeros(len(CLASSES)),
        "directions": np.eye(width)[:, :2],
    }
    weights = {name: np.ascontiguousarray(x, np.float32) for name, x in weights.items()}
    about = {"name": "random", "classes": CLASSES, "caveats": [], "features": features}
    folder.mkdir(exist_ok=True)
    write_bundle(folder, CalibratedClassifier(LinearProbe(kind="probe"), weights), about, folder)
    return Recognizer.load(folder)


def recordings(folder, count=20, seed=0, alter=lambda sound: sound):
    """Generated sentences at random speeds, as `s0_0.wav`, by four speakers."""
    folder.mkdir(exist_ok=True)
    for number, speed in enumerate(np.random.default_rng(seed).uniform(0.9, 1.1, count)):
        faster = Sound(SENTENCES[number % 2], round(RATE * speed)).at(RATE)
        sound = alter(faster)
        soundfile.write(folder / f"s{number % 4}_{number}.wav", sound.samples, sound.rate)
    return folder
