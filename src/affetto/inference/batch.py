"""A batch of unlabelled recordings: its files, their speakers, and going on past bad ones."""

import logging
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import TypeVar

from affetto.audio import BadSound
from affetto.audio.files import sounds_in
from affetto.data.readers.patterns import match_path, pattern_fields
from affetto.errors import UserError, escaped, some
from affetto.files import StrPath
from affetto.parallel import thread_map
from affetto.progress import progress

T = TypeVar("T")
Paths = StrPath | Iterable[StrPath]

log = logging.getLogger("affetto")


def as_paths(paths: Paths) -> list[Path]:
    listed = [paths] if isinstance(paths, str | PathLike) else paths
    return [Path(path).expanduser() for path in listed]


def find_recordings(paths: Paths) -> list[Path]:
    """The files, and the recordings in the folders, each once."""
    found: dict[Path, Path] = {}
    for path in as_paths(paths):
        if not path.exists():
            raise UserError(escaped(f"{path}: there is no such file or folder."))
        if not (files := sounds_in(path) if path.is_dir() else [path]):
            raise UserError(escaped(f"{path}: this folder has no files with an audio extension."))
        found |= {file.resolve(): file for file in files}
    if not found:
        raise UserError("There are no recordings. Give files or folders.")
    return list(found.values())


def find_speakers(files: list[Path], pattern: str | None) -> dict[Path, str]:
    """By a pattern such as `{speaker}_*`. With none, nobody is named."""
    if pattern is None:
        return {}
    try:
        if "speaker" not in pattern_fields(pattern):
            raise ValueError("it names no speaker. Write it as in '{speaker}_*' or '{speaker}/*'.")
    except ValueError as error:
        raise UserError(f'The pattern "{pattern}": {error}') from None
    fields = {file: match_path(pattern, file.absolute().as_posix()) or {} for file in files}
    if unfit := [str(file) for file in files if not fields[file].get("speaker")]:
        cause = f'The pattern "{pattern}" finds no speaker in {some(unfit, 3)}.'
        raise UserError(escaped(f"{cause} Rename the files, or change the pattern."))
    return {file: fields[file]["speaker"] for file in files}


def each_readable(work: Callable[[Path], T], files: list[Path]) -> Iterator[tuple[Path, T]]:
    """A file that cannot be heard is left out, with a warning."""

    def attempt(file: Path) -> T | BadSound:
        try:
            return work(file)
        except BadSound as error:
            return BadSound(error.cause)  # with no traceback, which would hold the file's sound

    outcomes = progress(thread_map(attempt, files), "Recordings", len(files))
    for file, outcome in zip(files, outcomes, strict=True):
        if isinstance(outcome, BadSound):
            log.warning(escaped(f"Left out {file}: {outcome.cause}"))
        else:
            yield file, outcome
