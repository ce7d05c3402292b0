"""What a recognizer answers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

PEAK_SECONDS = 0.01


@dataclass(frozen=True, kw_only=True)
class Answer:
    emotion: str | None = None  # None where there is no speech
    probabilities: dict[str, float] = field(default_factory=dict)
    likely: list[str] = field(default_factory=list)  # holds the true emotion 90% of the time
    unfamiliar: bool | None = None  # unlike the training data; None where the model cannot tell

    @property
    def confidence(self) -> float:
        return max(self.probabilities.values(), default=0)


@dataclass(frozen=True, kw_only=True)
class Segment(Answer):
    start: float  # seconds
    end: float


@dataclass(frozen=True, kw_only=True)
class Prediction(Answer):
    seconds: float
    segments: list[Segment] | None = None  # with a timeline only
    peaks: np.ndarray = field(repr=False, compare=False)  # about one for each PEAK_SECONDS

    def to_dict(self) -> dict[str, Any]:
        """As the command line and the server give it."""
        answer = {name: getattr(self, name) for name in Answer.__dataclass_fields__}
        if self.segments is not None:
            answer["segments"] = [
                {"start": segment.start, "end": segment.end} | vars(segment)
                for segment in self.segments
            ]
        return answer

    def waveform(self, points: int) -> np.ndarray:
        """The recording's outline in at most so many equal steps, from 0 to 1."""
        steps = np.linspace(0, len(self.peaks), min(points, len(self.peaks)), endpoint=False)
        return np.maximum.reduceat(self.peaks, steps.astype(int)) / (float(self.peaks.max()) or 1)
