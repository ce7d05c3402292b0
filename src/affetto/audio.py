"""The one door for sound."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr


@dataclass(frozen=True)
class Sound:
    samples: np.ndarray  # mono float32, full scale at 1
    rate: int  # Hz

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def at(self, rate: int) -> "Sound":
        if rate == self.rate:
            return self
        return Sound(soxr.resample(self.samples, self.rate, rate), rate)


def read_sound(source: Path | bytes, start: float | None = None, end: float | None = None) -> Sound:
    """Decode a file, or its part from `start` to `end` seconds, at its own rate."""
    import io

    samples, rate = soundfile.read(
        io.BytesIO(source) if isinstance(source, bytes) else source, dtype="float32", always_2d=True
    )
    part = slice(round((start or 0) * rate), None if end is None else round(end * rate))
    return Sound(samples[part].mean(axis=1), rate)
