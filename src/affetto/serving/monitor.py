"""Drift in what the server hears. It keeps running sums, and gives out only figures from them."""

from collections.abc import Iterator
from threading import Lock

from prometheus_client.core import GaugeMetricFamily

from affetto.inference.drift import Drift, Profile

MEMORY_RECORDINGS = 100  # a recording's weight falls to 1/e after so many more


class Monitor:
    def __init__(self, reference: Profile | None) -> None:
        self.reference, self._recent, self._lock = reference, Profile(), Lock()

    def add(self, recording: Profile) -> None:
        if recording.weight:
            with self._lock:
                self._recent = self._recent * (1 - 1 / MEMORY_RECORDINGS) + recording

    def report(self) -> Drift:
        return Drift.between(self._recent, self.reference)


def gauges(report: Drift) -> Iterator[GaugeMetricFamily]:
    """A measure that is not known is left out, so that no alert takes it for zero."""
    for name, about, value in (
        ("drifted", "1 if the shift is over its limit", report.drifted),
        ("drift_shift", "How far recent recordings lie from the reference", report.shift),
        ("drift_limit", "The shift that new speakers alone may cause", report.limit),
    ):
        if value is not None:
            yield GaugeMetricFamily(f"affetto_{name}", about, float(value))
    recordings, unfamiliar, answers = (
        GaugeMetricFamily(f"affetto_drift_{name}", about, labels=["side", *labels])
        for name, about, labels in (
            ("recordings", "Recordings that the measures rest on", []),
            ("unfamiliar", "The share that is unlike the training data", []),
            ("answers", "The share of each emotion, or the mean rating", ["answer"]),
        )
    )
    for name, side in (("batch", report.batch), ("reference", report.reference)):
        if side:
            recordings.add_metric([name], side.recordings)
            if side.unfamiliar is not None:
                unfamiliar.add_metric([name], side.unfamiliar)
            for answer, share in side.answers.items():
                answers.add_metric([name, answer], share)
    yield from (recordings, unfamiliar, answers)
