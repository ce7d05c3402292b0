"""Several corpora under one name."""

from collections.abc import Mapping
from typing import Literal

import pandas as pd
from pydantic import Field

from affetto.config import Settings
from affetto.corpora.build import Reading
from affetto.corpora.faults import some
from affetto.corpora.labels import in_order
from affetto.corpora.manifest import Manifest
from affetto.corpora.recordings import recordings
from affetto.errors import UserError


class Pool(Settings):
    corpora: tuple[str, ...] = Field(min_length=1)
    emotions: Literal["shared", "all"] = "shared"


def pooled(pool: Pool, readings: Mapping[str, Reading]) -> Manifest:
    manifests = [_prefixed(name, readings[name]) for name in sorted(readings)]
    manifest = pd.concat(manifests, ignore_index=True)
    prints = {sound: p for reading in readings.values() for sound, p in reading.prints.items()}
    manifest["recording"] = recordings(manifest, prints)
    if pool.emotions == "all":
        return manifest
    emotions = {name: set(reading.manifest["emotion"]) for name, reading in readings.items()}
    shared = set.intersection(*emotions.values())
    if len(shared) < 2:
        have = "; ".join(f"{name} has {some(in_order(own))}" for name, own in emotions.items())
        raise UserError(f"The corpora share fewer than two emotions: {have}. Set `emotions: all`.")
    return manifest[manifest["emotion"].isin(shared)].reset_index(drop=True)


def _prefixed(name: str, reading: Reading) -> Manifest:
    manifest, cast = reading.manifest, reading.corpus.cast()
    # Unnamed speakers count as one, who is held out whole: that cannot leak.
    speakers = f"{cast}/" + manifest["speaker"].replace("", "unnamed")
    clips = f"{name}/" + manifest["clip"]
    sentences = (f"{cast}/" + manifest["sentence"]).where(manifest["sentence"] != "", "")
    return manifest.assign(clip=clips, source=clips, speaker=speakers, sentence=sentences)
