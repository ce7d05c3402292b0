"""From a model's outputs to answers: emotions from a classifier, and ratings from a regressor."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from affetto.inference.prediction import Answer, Segment
from affetto.inference.summary import summarise, summarise_ratings
from affetto.models.calibration import CalibratedClassifier, CalibratedRegressor


@dataclass(frozen=True)
class Emotions:
    classes: list[str]
    classifier: CalibratedClassifier

    summary = staticmethod(summarise)

    @property
    def emotions(self) -> list[str]:
        allowed = self.classifier.allowed
        return list(self.classes if allowed is None else compress(self.classes, allowed))

    def of(self, features: np.ndarray) -> Answer:
        outputs = self.classifier.outputs([features])
        probabilities = self.classifier.probabilities(outputs)[0]
        unfamiliar = _flag(self.classifier.unfamiliar(outputs))
        return self._answer(probabilities[np.isin(self.classes, self.emotions)], unfamiliar)

    def pooled(self, segments: list[Segment]) -> Answer:
        if not segments:
            return Answer()
        rows = [list(segment.probabilities.values()) for segment in segments]
        return self._answer(*_over_time(rows, segments))

    def _answer(self, probabilities: np.ndarray, unfamiliar: bool | None) -> Answer:
        classes, likely = self.emotions, self.classifier.likely(probabilities, unfamiliar)
        return Answer(
            emotion=classes[probabilities.argmax()],
            probabilities=dict(zip(classes, probabilities.astype(float).tolist(), strict=True)),
            likely=[classes[index] for index in np.argsort(-probabilities) if likely[index]],
            unfamiliar=unfamiliar,
        )


@dataclass(frozen=True)
class Ratings:
    target: str
    regressor: CalibratedRegressor

    summary = staticmethod(summarise_ratings)

    @property
    def emotions(self) -> list[str]:
        return []

    def of(self, features: np.ndarray) -> Answer:
        outputs = self.regressor.outputs([features])
        unfamiliar = _flag(self.regressor.unfamiliar(outputs))
        return self._answer(self.regressor.values(outputs), unfamiliar)

    def pooled(self, segments: list[Segment]) -> Answer:
        if not segments:
            return Answer(target=self.target)
        return self._answer(*_over_time([[segment.value] for segment in segments], segments))

    def _answer(self, values: np.ndarray, unfamiliar: bool | None) -> Answer:
        ends = self.regressor.intervals(values)
        interval = None if ends is None else (float(ends[0, 0]), float(ends[0, 1]))
        return Answer(
            target=self.target, value=values.item(), interval=interval, unfamiliar=unfamiliar
        )


def _flag(flags: np.ndarray | None) -> bool | None:
    return None if flags is None else bool(flags[0])


def _over_time(rows: list, segments: list[Segment]) -> tuple[np.ndarray, bool | None]:
    """The mean row, and whether most of the speech is unfamiliar. Each second counts alike."""
    lengths = [segment.end - segment.start for segment in segments]
    flags = [bool(segment.unfamiliar) for segment in segments]
    mostly = bool(np.average(flags, weights=lengths) > 0.5)
    can_tell = segments[0].unfamiliar is not None
    return np.average(rows, axis=0, weights=lengths), mostly if can_tell else None
