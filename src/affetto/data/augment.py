"""Data augmentation: a dataset with altered copies of each of its clips."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import not_
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, field_validator

from affetto.audio.augmentation import EFFECTS
from affetto.config import Settings
from affetto.data.dataset import (
    Copies,
    Dataset,
    PendingClip,
    decode_clip,
    in_reading_order,
)
from affetto.data.manifest import Manifest, is_original
from affetto.errors import UserError, some
from affetto.files import digest
from affetto.parallel import parallel_map
from affetto.progress import progress
from affetto.shards import cached
from affetto.versions import versions


class Augmentation(Settings):
    clips: str
    copies: list[list[str]] = Field(min_length=1)  # for each copy, its effects in order
    rate: int = Field(16_000, ge=8_000, le=48_000)
    seed: NonNegativeInt = 0
    # Further copies for some corpora of a pool. Left out of dumps if empty, as digests cover those.
    more: dict[str, list[list[str]]] = Field({}, exclude_if=not_)

    @field_validator("copies")
    @classmethod
    def _known(cls, copies: list[list[str]]) -> list[list[str]]:
        if not all(effects and set(effects) <= set(EFFECTS) for effects in copies):
            raise ValueError(f"each copy is a list of effects from {', '.join(EFFECTS)}.")
        return copies

    @field_validator("more")
    @classmethod
    def _more_known(cls, more: dict[str, list[list[str]]]) -> dict[str, list[list[str]]]:
        return {corpus: cls._known(copies) for corpus, copies in more.items()}

    @property
    def every_copy(self) -> list[list[str]]:
        return [*self.copies, *chain.from_iterable(self.more.values())]

    def numbers(self, corpus: str) -> list[int]:
        """Which of `every_copy` a corpus gets."""
        owners = [corpus] * len(self.copies) + [
            name for name, own in self.more.items() for _ in own
        ]
        return [number for number, owner in enumerate(owners) if owner == corpus]


def augment(data: Dataset, settings: Augmentation, cache: Path) -> Dataset:
    manifest = data.frame
    if not is_original(manifest).all():
        raise UserError(f"{settings.clips} is augmented already. List all copies in one entry.")
    sources = in_reading_order(manifest)
    if unknown := settings.more.keys() - set(manifest["corpus"]):
        raise UserError(
            f"`more` names {some(sorted(unknown))}, which {settings.clips} does not hold."
        )
    own = manifest["corpus"].map({name: settings.numbers(name) for name in set(manifest["corpus"])})
    numbers_of = own.explode()  # a row for each copy

    def compute(keys: list[str]) -> Iterator[np.ndarray]:
        wanted = pd.Series([key.split("-") for key in keys]).str
        numbers = wanted[1].astype(int).groupby(wanted[0], sort=False).agg(list)
        sounds = data.pending_clips(sources.loc[numbers.index])
        made = parallel_map(partial(alter, settings), zip(sounds, numbers.items(), strict=True))
        for copies in progress(made, "Augmenting", len(numbers)):
            yield from copies

    recipe = digest(settings.model_dump(exclude={"clips"}), versions("augmentation"))
    copies: Manifest = manifest.loc[numbers_of.index].reset_index(drop=True)
    keys = [f"{audio}-{number}" for audio, number in zip(copies["audio"], numbers_of, strict=True)]
    places = sources.index.get_indexer(copies["audio"])
    shards = cached(cache, recipe, [keys[n] for n in np.argsort(places, kind="stable")], compute)
    copies["clip"] += [f"~{number + 1}" for number in numbers_of]
    copies[["path", "start", "end"]] = "", np.nan, np.nan
    copies["seconds"], copies["audio"] = zip(
        *(_measure(shards[key], settings.rate) for key in keys), strict=True
    )
    return replace(
        data,
        frame=pd.concat([manifest, copies], ignore_index=True),
        copies=Copies(shards, dict(zip(copies["audio"], keys, strict=True)), settings.model_dump()),
    )


def alter(
    settings: Augmentation, job: tuple[PendingClip, tuple[str, list[int]]]
) -> list[np.ndarray]:
    """A copy's seed follows from its source's sound, and so not from what else the corpus holds."""
    sound, (audio, numbers) = job
    original, copies = decode_clip(sound).at(settings.rate).samples, []
    for number in numbers:
        rng = np.random.default_rng([settings.seed, number, int(audio, 16)])
        samples = original
        for effect in settings.every_copy[number]:
            samples = EFFECTS[effect](samples, settings.rate, rng).astype(np.float32)
        copies.append(samples.astype(np.float16))
    return copies


def _measure(samples: np.ndarray, rate: int) -> tuple[float, str]:
    return round(len(samples) / rate, 4), hashlib.sha256(samples.data).hexdigest()[:16]
