"""Speaker adaptation. A voice and its microphone move all of a speaker's logits by one offset.

A clip's logits are its class's mean, plus that offset, plus noise. Both are taken to be Gaussian,
so labelled clips give the offset at once, and unlabelled ones by expectation maximisation (EM).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

# These were set on corpora that were left out of training.
PRIOR_CLIPS = 2  # the noise's variance over the offset's: as if so many clips had shown no offset
SHARED_NOISE = 0.2  # the share of the noise that one speaker's clips of one class have in common
PRIOR_COUNT = 0.3  # for each class. Under 1, since a speaker may well show one emotion alone
PRIOR_NEUTRAL = 2  # more for neutral, which most speech is
MIXED, PLAIN = (
    0.2,
    0.8,
)  # shares of neutral clips: of a speaker who shows every emotion, or hardly any
STEPS = 30
USUAL_LOGIT = 0.7  # what a class adds to its own logit, in a probe on its own corpus


@dataclass(frozen=True)
class OffsetModel:
    means: np.ndarray  # classes by logits
    variance: float  # of the noise, in each logit

    @classmethod
    def usual(cls, classes: int, temperature: float) -> Self:
        """Where nothing was measured: the one under which a probe's probabilities are right."""
        return cls(USUAL_LOGIT * _centred(np.eye(classes)), USUAL_LOGIT * temperature)

    @classmethod
    def fit(
        cls, logits: np.ndarray, labels: np.ndarray, speakers: np.ndarray, weights: np.ndarray
    ) -> Self:
        """From clips of held-out speakers, by least squares with an effect for each speaker."""
        logits, classes = _centred(logits), logits.shape[1]
        speakers = np.unique(speakers.astype(str), return_inverse=True)[1]

        def means_by(groups: np.ndarray, rows: np.ndarray, prior: float = 0) -> np.ndarray:
            sums = np.zeros((max(groups.max() + 1, classes), classes))
            np.add.at(sums, groups, weights[:, None] * rows)
            return sums / (np.bincount(groups, weights, len(sums)) + prior + 1e-12)[:, None]

        offsets = np.zeros_like(logits)
        for _ in range(STEPS // 3):
            means = means_by(labels, logits - offsets)
            offsets = means_by(speakers, logits - means[labels], PRIOR_CLIPS)[speakers]
            offsets -= np.average(offsets, axis=0, weights=weights)
        noise = np.square(logits - means[labels] - offsets).sum(axis=1)
        unseen = np.bincount(labels, minlength=classes) == 0
        means[unseen] = cls.usual(classes, 1).means[unseen]
        return cls(means, max(float(np.average(noise, weights=weights)) / (classes - 1), 1e-6))

    def offset(
        self, logits: np.ndarray, labels: np.ndarray, fading: float = 1, neutral: int | None = None
    ) -> np.ndarray:
        """The speaker's, from their clips. A label of -1 is unknown, and `neutral` is that class's.

        On unfamiliar recordings the classes lie closer together, by the factor `fading`.
        """
        logits, means, unknown = _centred(logits), self.means / fading, labels < 0
        classes = len(means)
        is_neutral = np.arange(classes) == neutral
        offset, evidence, shares = np.zeros(classes), PRIOR_CLIPS, np.ones(classes)
        for _ in range(STEPS if unknown.any() else 1):
            distances = np.square((logits - offset)[:, None] - means).sum(axis=2)
            odds = np.log(shares) - distances / (2 * self.variance * (1 + 1 / evidence))
            odds = np.exp(odds - odds.max(axis=1, keepdims=True))
            guesses = odds / odds.sum(axis=1, keepdims=True)
            guesses[~unknown] = np.eye(classes)[labels[~unknown]]
            counts = guesses.sum(axis=0)
            worth = 1 / (SHARED_NOISE * counts + 1 - SHARED_NOISE)  # of one clip of each class
            evidence = PRIOR_CLIPS + worth @ counts
            offset = worth @ (guesses.T @ logits - counts[:, None] * means) / evidence
            shares = guesses[unknown].sum(axis=0) + PRIOR_COUNT + PRIOR_NEUTRAL * is_neutral
        if not unknown.any():
            return offset
        # A model may lean to neutral on every voice. For a speaker of many emotions that goes too.
        plainness = np.interp(guesses[unknown].mean(axis=0) @ is_neutral, (MIXED, PLAIN), (0, 1))
        return offset + (1 - plainness) * means.mean(axis=0)


def _centred(logits: np.ndarray) -> np.ndarray:
    return logits - logits.mean(axis=1, keepdims=True, dtype=float)
