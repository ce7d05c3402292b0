"""What pretrained encoders share: each clip becomes a summary of some layers' frames."""

import math
import os
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from pydantic import PositiveInt, model_validator

from affetto.audio import Sound
from affetto.errors import UserError
from affetto.features.base import Features
from affetto.features.conditioning import condition
from affetto.features.hub import encoder_folder
from affetto.files import digest, file_hash

RATE = 16_000
LONGEST_SECONDS = 29  # Whisper has positions for 30


class Encoder(Features):
    encoder: str  # a name on the Hugging Face Hub, or a folder
    layers: tuple[PositiveInt, PositiveInt]  # the first and the last, counted from 1
    trim: bool = True
    level: bool = True

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.layers[0] > self.layers[1]:
            raise ValueError("`layers` is the first and then the last layer to use")
        return self

    @abstractmethod
    def summarise(self, waves: list[np.ndarray]) -> Sequence[np.ndarray]:
        """A vector for each wave."""

    def extract(self, sounds: Sequence[Sound]) -> list[np.ndarray]:
        return self.through(self.summarise, sounds)

    def through(
        self, summarise: Callable[[list[np.ndarray]], Sequence[np.ndarray]], sounds: Sequence[Sound]
    ) -> list[np.ndarray]:
        """A sound too long for the encoder is cut in equal pieces, and their summaries averaged."""
        waves = [condition(sound, RATE, trim=self.trim, level=self.level) for sound in sounds]
        pieces = [np.array_split(w, math.ceil(len(w) / RATE / LONGEST_SECONDS)) for w in waves]
        rows = iter(summarise([piece for parts in pieces for piece in parts]))
        means = (np.mean([next(rows) for _ in parts], axis=0) for parts in pieces)
        return [mean[None].astype(np.float16) for mean in means]

    def identity(self) -> Any:
        return super().identity(), bool(os.environ.get("AFFETTO_FLOAT32"))

    def files(self) -> str:
        if not (folder := encoder_folder(self.encoder)):
            return ""
        return digest([file_hash(path) for path in sorted(folder.iterdir()) if path.is_file()])


def check_depth(encoder: str, layers: tuple[int, int], depth: int) -> None:
    if layers[1] > depth:
        raise UserError(f"{encoder} has {depth} layers, so `layers` cannot end at {layers[1]}.")
