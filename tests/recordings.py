"""Real clips, and recordings made of them."""

import numpy as np

from affetto.audio import read_sound

RATE = 16_000
ANGRY, SAD = "03-01-05-02-01-01-01", "03-01-04-01-01-01-02"


def clip(corpora, name):
    return next((corpora / "ravdess").rglob(f"{name}.*"))


def speech(corpora, name):
    return read_sound(clip(corpora, name)).at(RATE).samples


def noise(seconds, level=1e-3, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE)).astype(np.float32)


def silence(seconds):
    return np.zeros(round(seconds * RATE), np.float32)
