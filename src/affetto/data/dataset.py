"""A dataset: a table of clips, and the way to each clip's sound."""

import logging
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, Self

import numpy as np
import pandas as pd

from affetto.audio import BadSound, Sound, format_hint, read_sound, read_spans
from affetto.config import parse_kind
from affetto.data.duplicates import sound_hash
from affetto.data.manifest import (
    CHANNEL,
    COLUMNS,
    Manifest,
    Origin,
    channel_number,
    channels,
    describe,
    read_manifest,
    read_origins,
    write_manifest,
)
from affetto.data.readers import KINDS
from affetto.data.readers.detect import detect, from_source
from affetto.data.readers.sources import unpacked
from affetto.data.reading import read_new_corpus
from affetto.data.selection import matching
from affetto.errors import UserError
from affetto.files import StrPath, read_json, write_json
from affetto.shards import Shards, cache_folder, publish, temporary_folder

AUGMENTATION, COPIES = "augmentation.json", "copies.json"
log = logging.getLogger("affetto")


@dataclass(frozen=True)
class PendingClip:
    """A whole file is handed on undecoded, so that decoding is spread over the cores too."""

    content: bytes | Sound
    name: str  # for a message
    audio: str | None = None  # the hash that its sound must have; a copy's shard has its own


@dataclass(frozen=True)
class Copies:
    """The sounds of a dataset's augmented copies."""

    shards: Shards
    keys: Mapping[str, str]  # in the shards, by the hash of each sound
    settings: dict[str, Any]  # of the augmentation

    def sound(self, audio: str) -> Sound:
        return Sound(self.shards[self.keys[audio]].astype(np.float32), self.settings["rate"])


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Labelled clips of speech. `frame` is a DataFrame with a row for each clip.

    Beside every column of your table, `frame` has `clip` (a unique name), `path`, `start`, `end`,
    `emotion`, `speaker`, `gender`, `sentence`, `seconds`, `audio` (a hash of the decoded sound)
    and `recording` (shared by duplicates). Your columns are text. One that has such a name is
    kept with `_original` after it.

    >>> data = Dataset.read("labels.csv")
    >>> len(data), data.frame["speaker"].nunique()
    (32, 4)
    """

    frame: Manifest
    origins: list[Origin]
    root: Path = Path()  # from which a relative `path` counts
    copies: Copies | None = None
    kind: str = ""  # of its reader

    @classmethod
    def read(
        cls,
        path: StrPath | pd.DataFrame,
        name: str | None = None,
        *,
        cache: StrPath | None = None,
        **settings: Any,
    ) -> Self:
        """Read whatever `affetto add` takes. Nothing is copied, and your files stay as they are.

        Args:
            path: A table, a folder, or an archive of one. A DataFrame is read as a table whose
                paths count from the working directory, or from `audio`.
            name: What results call the corpus. By default, the name of its folder or archive.
            cache: A folder that keeps the work on each clip, as in `affetto.embed`.
            settings: The options of `affetto add`, such as `columns={"speaker": "Caller"}`,
                `pattern="{speaker}_*"`, `map={"exc": "happiness", "oth": None}` or `kind="praat"`.

        Returns:
            A dataset. Its rows are sorted by `clip`, whatever their order in your table.

        Raises:
            UserError: With all that is wrong, row by row.

        >>> Dataset.read("labels.csv", columns={"sentence": ""}).frame["sentence"].nunique()
        1
        """
        if isinstance(path, pd.DataFrame):
            path, name, settings = _as_table(path), name or "frame", {"audio": ".", **settings}
        if not isinstance(path, str | os.PathLike):
            raise UserError(f"Give a path or a pandas DataFrame, not {type(path).__name__}.")
        path = Path(os.path.normpath(Path(path).expanduser().absolute()))
        source = unpacked(path, temporary_folder())
        name = name or (path.parent.name if source.is_file() else path.name.partition(".")[0])
        folder, found = detect(source, from_source(settings, source))
        corpus = parse_kind(KINDS, found | {"raw": name}, f"{name}, read as {found['kind']}")
        reading = read_new_corpus(corpus, name, folder, cache_folder(cache))
        for note in reading.notes:
            log.warning("%s: %s", name, note)
        files = {entry.clip: str(entry.file) for entry in reading.entries}
        frame = reading.manifest.assign(path=reading.manifest["clip"].map(files))
        return cls(frame, [reading.origin], kind=corpus.kind)

    def where(self, **values: Any) -> Self:
        """The clips that have the given value in each column, or one of a list of values.

        >>> len(Dataset.read("labels.csv").where(gender="female", emotion=["anger", "sadness"]))
        8
        """
        frame = self.frame[matching(self.frame, values, self.name)]
        return replace(self, frame=frame.reset_index(drop=True))

    def sounds(self) -> Iterator[Sound]:
        """Each clip's sound, in the order of the rows.

        >>> next(Dataset.read("labels.csv").sounds()).rate
        16000
        """
        return map(decode_clip, self.pending_clips(self.frame))

    @property
    def name(self) -> str:
        return "+".join(origin.name for origin in self.origins)

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        return f"Dataset {self.name}: {describe(self.frame)}"

    def pending_clips(self, rows: Manifest) -> Iterator[PendingClip]:
        """What `decode_clip` needs for each of these rows, on this machine or on another."""
        clips = rows[list(COLUMNS)].assign(channel=channels(rows)).itertuples()
        tracks = groupby(clips, lambda row: (row.source == row.clip and row.path, row.channel))
        for (path, channel), own in tracks:
            if path:
                yield from _originals(self.root / path, channel_number(channel), list(own))
            else:
                assert self.copies, "the copies' sounds were not loaded"
                yield from (PendingClip(self.copies.sound(row.audio), row.clip) for row in own)

    def save(self, folder: Path) -> None:
        """Write the manifest, and the sounds of any copies. The original files stay outside."""
        write_manifest(folder, self.frame, self.origins)
        if self.copies:
            write_json(folder / AUGMENTATION, self.copies.settings)
            write_json(folder / COPIES, self.copies.keys)
            publish(self.copies.shards, self.copies.keys.values(), folder)

    @classmethod
    def load(cls, folder: Path, root: Path) -> Self:
        """Read what `save` wrote."""
        copies = None
        if (folder / COPIES).exists():
            keys, settings = read_json(folder / COPIES), read_json(folder / AUGMENTATION)
            copies = Copies(Shards.of(folder), keys, settings)
        return cls(read_manifest(folder), read_origins(folder), root, copies)


def _as_table(frame: pd.DataFrame) -> Path:
    path = Path(mkdtemp(dir=temporary_folder()), "frame.csv")
    frame.to_csv(path, index=any(frame.index.names))
    return path


def in_reading_order(rows: Manifest) -> Manifest:
    """A row for each sound, under its hash. A file's spans come together, to be decoded once."""
    rows = rows.drop_duplicates("audio")
    whole = rows["start"].isna() & rows["end"].isna()
    order = [column for column in ("path", CHANNEL, "start") if column in rows]
    spans = rows[~whole].sort_values(order, na_position="first")
    return pd.concat([rows[whole], spans]).set_index("audio", drop=False)


def decode_clip(clip: PendingClip) -> Sound:
    """What is computed from it is cached under the manifest's hash, so it must be that sound."""
    try:
        sound = read_sound(clip.content) if isinstance(clip.content, bytes) else clip.content
    except BadSound as error:
        raise _changed(clip.name, error.cause) from None
    if clip.audio and sound_hash(sound) != clip.audio:
        raise _changed(clip.name, "it holds another sound.")
    return sound


def _originals(file: Path, channel: int | None, rows: list[Any]) -> Iterator[PendingClip]:
    spans = [(np.nan_to_num(row.start), None if np.isnan(row.end) else row.end) for row in rows]
    names = [f"The clip {row.clip} of {row.corpus}" for row in rows]
    try:
        if spans == [(0, None)] and channel is None and not format_hint(file):
            yield PendingClip(file.read_bytes(), names[0], rows[0].audio)
            return
        decoded = read_spans(file, spans, channel)
        for row, name, (sound, _) in zip(rows, names, decoded, strict=True):
            yield PendingClip(sound, name, row.audio)
    except OSError as error:
        raise _changed(str(file), f"it cannot be opened ({error.strerror}).") from None
    except BadSound as error:
        raise _changed(str(file), error.cause) from None


def _changed(name: str, cause: str) -> UserError:
    return UserError(
        f"{name} is not as it was when its corpus was read: {cause}\n"
        "Restore the file (in a workspace, with `dvc checkout`). To keep the change, read the "
        "corpus again (in a workspace, with `affetto add`)."
    )
