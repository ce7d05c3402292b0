"""A recognizer that needs no training: it calls loud speech anger, and quiet speech neutral."""

from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
from recordings import RATE, generated, noise

from affetto.audio.preprocessing import speech_span
from affetto.inference.recognizer import Recognizer
from affetto.models.calibration import softmax

LOUD, QUIET = 0.5, 0.1  # peaks, with the line between the emotions at 0.22
CLASSES = ["neutral", "anger", "sadness"]


@dataclass(frozen=True)
class ByLevel:
    usual: float = np.log(QUIET)
    allowed: np.ndarray | None = None

    def outputs(self, inputs):
        return np.array([[0, 4 * (x.item() - self.usual - 0.8), -9] for x in inputs])

    def probabilities(self, logits):
        return softmax(logits if self.allowed is None else np.where(self.allowed, logits, -np.inf))

    def likely(self, probabilities, unfamiliar):
        return probabilities > 0.2

    def unfamiliar(self, logits):
        return None

    def in_recordings(self):
        return self

    def adapted(self, inputs, labels=None, neutral=None):
        return replace(self, usual=np.median(inputs))


def by_level():
    def features(sounds):
        return [np.log(np.abs(sound.samples).max() + 1e-9)[None, None] for sound in sounds]

    about = {"name": "level", "classes": CLASSES, "target": "", "caveats": []}
    return Recognizer(SimpleNamespace(**about, features=features, classifier=ByLevel()), ByLevel())


SENTENCES = [generated(f"03-01-01-01-01-01-0{actor}") for actor in (1, 2)]


def call(peaks, pause=0.8):
    """Two generated speakers in turn, each on a channel, and their (start, end, speaker)."""
    parts, turns, reached = [], [], 0
    for number, peak in enumerate(peaks):
        words = SENTENCES[number % 2]
        words = words[speech_span(words, RATE)] * peak / np.abs(words).max()
        parts.append(np.outer(np.pad(words, round(pause * RATE / 2)), np.eye(2)[number % 2]))
        start = reached + pause / 2
        turns.append((round(start, 2), round(start + len(words) / RATE, 2), "AB"[number % 2]))
        reached += len(parts[-1]) / RATE
    frames = np.concatenate(parts).astype(np.float32)
    return frames + np.stack([noise(reached, 1e-4, seed) for seed in (0, 1)], 1), turns
