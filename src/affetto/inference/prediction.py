"""What a recognizer answers."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import cycle
from typing import Any

import numpy as np

PEAK_SECONDS = 0.01
CLASS_FIELDS = ("emotion", "probabilities", "likely", "unfamiliar")
RATING_FIELDS = ("target", "value", "interval", "unfamiliar")

COLOURS = {
    "neutral": "#8792a5",
    "calm": "#2aa5a0",
    "happiness": "#e9a80f",
    "sadness": "#4472d6",
    "anger": "#dc4437",
    "fear": "#8a55c9",
    "disgust": "#6c9a2b",
    "surprise": "#e8679f",
    "guilt": "#9a6a45",
}


@dataclass(frozen=True, kw_only=True)
class Answer:
    emotion: str | None = None  # None where there is no speech
    probabilities: dict[str, float] = field(default_factory=dict)
    likely: list[str] = field(default_factory=list)  # holds the true emotion 90% of the time
    unfamiliar: bool | None = None  # unlike the training data; None where the model cannot tell
    # A regressor gives these in place of the first three.
    target: str | None = None
    value: float | None = None  # None where there is no speech
    interval: tuple[float, float] | None = None  # holds the true rating 90% of the time

    @property
    def label(self) -> str:
        """The answer in a word or two. It is empty where there is no speech."""
        return self.emotion or "" if self.value is None else f"{self.target} {self.value:.2f}"

    @property
    def confidence(self) -> float:
        return max(self.probabilities.values(), default=0)

    def to_dict(self) -> dict[str, Any]:
        """As the command line and the server give it."""
        return {
            name: getattr(self, name) for name in (RATING_FIELDS if self.target else CLASS_FIELDS)
        }


@dataclass(frozen=True, kw_only=True)
class Segment(Answer):
    start: float  # seconds
    end: float
    speaker: str | None = None  # in a conversation

    def to_dict(self) -> dict[str, Any]:
        who = {} if self.speaker is None else {"speaker": self.speaker}
        return {"start": self.start, "end": self.end} | who | super().to_dict()


@dataclass(frozen=True, kw_only=True)
class Change:
    """From the first third of the speaking time to the last."""

    start: str  # the likeliest emotion
    end: str
    probabilities: dict[str, float]  # how much each has gained


@dataclass(frozen=True, kw_only=True)
class Summary:
    speaking_seconds: float = 0.0
    shares: dict[str, float] = field(default_factory=dict)  # of that time, by likeliest emotion
    strongest: list[Segment] = field(default_factory=list)  # the surest first
    change: Change | None = None  # it takes two utterances

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"strongest": [moment.to_dict() for moment in self.strongest]}


@dataclass(frozen=True, kw_only=True)
class RatingSummary(Summary):
    lowest: Segment | None = None
    highest: Segment | None = None
    course: tuple[float, float] | None = None  # over the first third of the speech, and the last

    def to_dict(self) -> dict[str, Any]:
        ends = {"lowest": self.lowest, "highest": self.highest}
        moments = {name: moment and moment.to_dict() for name, moment in ends.items()}
        change = self.course and dict(zip(("start", "end"), self.course, strict=True))
        return {"speaking_seconds": self.speaking_seconds, **moments, "change": change}


@dataclass(frozen=True, kw_only=True)
class Speaker(Answer):
    speaker: str
    summary: Summary

    def to_dict(self) -> dict[str, Any]:
        return {"speaker": self.speaker} | super().to_dict() | {"summary": self.summary.to_dict()}


@dataclass(frozen=True, kw_only=True)
class Prediction(Answer):
    seconds: float
    segments: list[Segment] | None = None  # with a timeline only
    speakers: list[Speaker] = field(default_factory=list)  # of a conversation
    summary: Summary | None = None  # with a timeline, or of a conversation
    peaks: np.ndarray = field(repr=False, compare=False)  # about one for each PEAK_SECONDS

    def to_dict(self) -> dict[str, Any]:
        answer = super().to_dict()
        if self.summary:
            answer["summary"] = self.summary.to_dict()
        if self.speakers:
            answer["speakers"] = [speaker.to_dict() for speaker in self.speakers]
        if self.segments is not None:
            answer["segments"] = [segment.to_dict() for segment in self.segments]
        return answer

    def lanes(self) -> dict[str | None, list[Segment]]:
        """Each speaker's segments. A recording that is heard as one voice has the one key None."""
        names: list[str | None] = [speaker.speaker for speaker in self.speakers]
        segments = self.segments or []
        return {name: [s for s in segments if s.speaker == name] for name in names or [None]}

    def waveform(self, points: int) -> np.ndarray:
        """The recording's outline in at most so many equal steps, from 0 to 1."""
        steps = np.linspace(0, len(self.peaks), min(points, len(self.peaks)), endpoint=False)
        return np.maximum.reduceat(self.peaks, steps.astype(int)) / (float(self.peaks.max()) or 1)


def colours(classes: Sequence[str]) -> dict[str, str]:
    spare = cycle(
        [colour for name, colour in COLOURS.items() if name not in classes] or ["#555d6e"]
    )
    return {name: COLOURS.get(name) or next(spare) for name in classes}
