"""What pretrained encoders share: each clip becomes an embedding, pooled from some layers."""

import math
import os
import platform
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import combinations_with_replacement
from operator import not_
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveInt, TypeAdapter, model_validator

from affetto.audio import Sound
from affetto.audio.preprocessing import preprocess
from affetto.errors import UserError
from affetto.features import KINDS
from affetto.features.base import Features
from affetto.features.hub import Needs, encoder_folder, find_checkpoint, local_checkpoint
from affetto.files import digest, file_hash
from affetto.versions import kind_versions

RATE = 16_000
MOST_LAYERS = 100

Layers = tuple[PositiveInt, PositiveInt]


class Encoder(Features):
    encoder: str  # a name on the Hugging Face Hub, or a folder
    layers: tuple[PositiveInt, PositiveInt]  # the first and the last, counted from 1
    # What a search may choose among. They are written as `layers`, which then spans them all.
    layer_choices: tuple[Layers, ...] = Field((), exclude_if=not_)
    trim: bool = True
    level: bool = True
    needs: ClassVar[Needs] = ()
    _accelerator: str = "auto"
    _expected_files: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _spanned(cls, entry: dict[str, Any]) -> dict[str, Any]:
        if not (choices := _layer_choices(entry.get("layers"))):
            return entry
        span = min(map(min, choices)), max(map(max, choices))
        return entry | {
            "layers": span if choices[1:] else choices[0],
            "layer_choices": choices if choices[1:] else (),
        }

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        low, high = self.layers
        if not all(low <= a <= b <= high for a, b in (self.layers, *self.layer_choices)):
            raise ValueError("`layers` is the first and then the last layer to use")
        return self

    @abstractmethod
    def embed(self, waves: list[np.ndarray]) -> Sequence[np.ndarray]:
        """An embedding for each wave."""

    def extract(self, sounds: Sequence[Sound]) -> list[np.ndarray]:
        if self._expected_files not in (None, self.files()):
            raise UserError(
                f'The encoder "{self.encoder}" has other weights on {platform.node()} than those '
                "that the stage began with. Give every machine the same copy, and run again."
            )
        return self.embed_chunked(self.embed, sounds)

    def on(self, accelerator: str) -> Self:
        features = self.model_copy()
        features._accelerator, features._expected_files = accelerator, self.files()
        return features

    def embed_chunked(
        self, embed: Callable[[list[np.ndarray]], Sequence[np.ndarray]], sounds: Sequence[Sound]
    ) -> list[np.ndarray]:
        """A sound that is too long is cut in equal chunks, whose embeddings are averaged."""
        settings = self.preprocessing
        waves = [
            preprocess(sound, RATE, trim=self.trim, level=self.level, settings=settings)
            for sound in sounds
        ]
        pieces = [
            np.array_split(w, math.ceil(len(w) / RATE / settings.chunk_seconds)) for w in waves
        ]
        rows = iter(embed([piece for parts in pieces for piece in parts]))
        means = (np.mean([next(rows) for _ in parts], axis=0) for parts in pieces)
        return [mean[None].astype(np.float16) for mean in means]

    def identity(self) -> Any:
        return super().identity(), bool(os.environ.get("AFFETTO_FLOAT32"))

    def files(self) -> str:
        return find_checkpoint(self.encoder, self.needs).hash()

    def local_files(self) -> str | None:
        checkpoint = local_checkpoint(self.encoder, self.needs)
        return checkpoint.hash() if checkpoint else None

    def files_differ(self, earlier: str) -> bool:
        return super().files_differ(earlier) and earlier != self._first_release_files()

    def check_files(self, earlier: str) -> None:
        # Features may have been pulled, and what the Hub gives here may be other weights.
        # Offline, whatever needs the encoder says so itself.
        if earlier:
            with suppress(UserError):
                self.files()
        super().check_files(earlier)

    def export_key(self) -> str:
        """All that decides the encoder in a bundle."""
        return digest(
            "export", self.files(), self.layers, kind_versions("features", self.kind, KINDS)
        )

    def _first_release_files(self) -> str:
        """What features that affetto 0.1.0 stored have on record for this encoder."""
        if not (folder := encoder_folder(self.encoder)):
            return ""
        return digest([file_hash(path) for path in sorted(folder.iterdir()) if path.is_file()])


def _layer_choices(layers: Any) -> list[Layers]:
    """From a list of pairs, or from a range: each run of consecutive layers in it."""
    ranged = isinstance(layers, Mapping)
    if not ranged and not (isinstance(layers, list | tuple) and any(np.ndim(x) for x in layers)):
        return []
    try:
        if not ranged:
            return list(dict.fromkeys(TypeAdapter(list[Layers]).validate_python(layers)))
        low, high = TypeAdapter(Layers).validate_python([layers.get("low"), layers.get("high")])
        if len(layers) == 2 and low <= high <= MOST_LAYERS:
            return list(combinations_with_replacement(range(low, high + 1), 2))
    except ValueError:
        pass
    raise ValueError(
        "to search `layers`, give pairs of a first and a last layer, as in [[2, 4], [3, 3]], "
        "or a range, as in {low: 2, high: 5}. They count from 1."
    )


def check_depth(encoder: str, layers: tuple[int, int], depth: int) -> None:
    if layers[1] > depth:
        raise UserError(f"{encoder} has {depth} layers, so `layers` cannot end at {layers[1]}.")
