"""The sound of any row of a manifest: from the corpus's file, or from the shards of copies."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np

from affetto.audio import Sound, read_sound
from affetto.corpora.manifest import Manifest, is_original
from affetto.files import read_json
from affetto.shards import Shards

SETTINGS = "augmentation.json"

# A file is handed on undecoded, so that decoding is spread over the cores with the rest.
Carried = bytes | Sound


def carried(rows: Manifest, folder: Path, raw: Path) -> Iterator[Carried]:
    """`folder` holds the manifest that the rows are from."""
    decode = lru_cache(maxsize=1)(read_sound)
    if not is_original(rows).all():
        copies, rate = Shards.of(folder), read_json(folder / SETTINGS)["rate"]
        keys = read_json(folder / "copies.json")
    for row in rows.itertuples():
        if row.source != row.clip:
            yield Sound(copies[keys[row.audio]].astype(np.float32), rate)
        elif np.isnan(row.start) and np.isnan(row.end):
            yield (raw / row.path).read_bytes()
        else:
            end = None if np.isnan(row.end) else row.end
            yield decode(raw / row.path).part(np.nan_to_num(row.start), end)


def opened(sound: Carried) -> Sound:
    return read_sound(sound) if isinstance(sound, bytes) else sound
