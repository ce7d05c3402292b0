"""What a speaker's utterances, or a whole recording's, come to."""

from collections.abc import Sequence

import numpy as np

from affetto.inference.prediction import Change, RatingSummary, Segment, Summary

EVERYDAY = ("neutral", "calm")
FEWEST_MOMENTS = 3


def summarise(segments: Sequence[Segment]) -> Summary:
    """`segments` are in order."""
    if not segments:
        return Summary()
    emotions = list(segments[0].probabilities)
    lengths = np.array([segment.end - segment.start for segment in segments])
    won = np.array([[segment.emotion == name for name in emotions] for segment in segments])
    return Summary(
        speaking_seconds=round(float(lengths.sum()), 3),
        shares=dict(zip(emotions, (lengths @ won / lengths.sum()).tolist(), strict=True)),
        strongest=_strongest(segments),
        change=_change(segments, lengths) if len(segments) > 1 else None,
    )


def summarise_ratings(segments: Sequence[Segment]) -> RatingSummary:
    """`segments` are in order."""
    if not segments:
        return RatingSummary()
    lengths = np.array([segment.end - segment.start for segment in segments])
    values = np.array([segment.value for segment in segments])
    start, end = map(float, _thirds(values, lengths))
    return RatingSummary(
        speaking_seconds=round(float(lengths.sum()), 3),
        lowest=segments[int(values.argmin())],
        highest=segments[int(values.argmax())],
        course=(start, end) if len(segments) > 1 else None,
    )


def _thirds(rows: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean row of the first third of the speaking time, and that of the last."""

    def first_third(step: int) -> np.ndarray:
        reached = np.minimum(np.cumsum(lengths[::step]), lengths.sum() / 3)
        return np.average(rows[::step], axis=0, weights=np.diff(reached, prepend=0))

    return first_third(1), first_third(-1)


def _strongest(segments: Sequence[Segment]) -> list[Segment]:
    """Every emotion's surest moment is among them, so that no mood can crowd out an outburst."""
    marked = (segment for segment in segments if segment.emotion not in EVERYDAY)
    ranked = sorted(marked, key=lambda segment: -segment.confidence)
    surest = {segment.emotion: segment for segment in reversed(ranked)}
    return [s for rank, s in enumerate(ranked) if rank < FEWEST_MOMENTS or surest[s.emotion] is s]


def _change(segments: Sequence[Segment], lengths: np.ndarray) -> Change:
    emotions = list(segments[0].probabilities)
    rows = np.array([list(segment.probabilities.values()) for segment in segments])
    start, end = _thirds(rows, lengths)
    return Change(
        start=emotions[start.argmax()],
        end=emotions[end.argmax()],
        probabilities=dict(zip(emotions, (end - start).tolist(), strict=True)),
    )
