"""The 6,373 functionals of the INTERSPEECH ComParE challenges, from openSMILE."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from affetto.audio import Sound
from affetto.audio.preprocessing import preprocess
from affetto.features.base import Features

HIGHEST_SAMPLE = 32767 / 32768  # openSMILE takes 16-bit samples, and 1.0 would wrap around


class Compare(Features):
    edition: Literal["IS13", "ComParE_2016"] = "IS13"
    rate: int = 16_000
    trim: bool = False
    level: bool = False
    libraries: ClassVar = ("opensmile",)

    def extract(self, sounds: Sequence[Sound]) -> list[np.ndarray]:
        rows = []
        for sound in sounds:
            samples = preprocess(
                sound, self.rate, trim=self.trim, level=self.level, settings=self.preprocessing
            )
            row = _joined(self.edition)(samples.clip(-1, HIGHEST_SAMPLE), self.rate)
            rows.append(row.reshape(1, -1))
        return rows


def column_names(edition: str = "IS13") -> list[str]:
    return list(_smile(edition).feature_names)


@cache
def _smile(edition: str) -> Any:
    import opensmile

    return opensmile.Smile(opensmile.FeatureSet[edition], opensmile.FeatureLevel.Functionals)


@cache
def _joined(edition: str) -> Any:
    """The same numbers without their names, which is sooner."""
    import opensmile

    config = Path(__file__).with_suffix(".conf")
    return opensmile.Smile(str(config), "joined", options={"edition": _smile(edition).config_path})
