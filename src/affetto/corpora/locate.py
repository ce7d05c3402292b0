"""Finding the file that a table means, though the table was written on another machine."""

import os
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from affetto.corpora.faults import some
from affetto.corpora.finding import sounds_in

Ending = tuple[str, ...]


class Locator:
    def __init__(self, beside: Path, root: Path) -> None:
        self.beside, self.root = beside, root

    def find(self, written: str) -> Path:
        """The file at that path or else, under the root, the one whose path ends most like it."""
        path = Path(written.replace("\\", "/"))
        if os.path.isfile(exact := os.path.normpath(self.beside / path)):  # noqa: PTH113
            return Path(exact)
        parts = _folded(path)
        ending = next((end for end in _endings(parts) if end in self._by_ending), ())
        files = self._by_ending.get(ending, [])
        # C:\calls\1.wav may well be audio/1.wav here, but anger/1.wav is not sadness/1.wav.
        moved = path.is_absolute() or written[1:2] == ":" or written.startswith("..")
        if ending != parts and not moved:
            files = [f for f in files if len(f.relative_to(self.root).parts) == len(ending)]
        if not files:
            raise LookupError(f'there is no file "{written}" (looked beside and below the table).')
        if files[1:]:
            places = some((str(file.relative_to(self.root)) for file in files), 3)
            raise LookupError(f'"{written}" could be {places}. Write its folder too.')
        return files[0]

    @cached_property
    def _by_ending(self) -> dict[Ending, list[Path]]:
        index = defaultdict(list)
        # A file that lies in an unreadable folder is reported with its row.
        for file in sounds_in(self.root, unreadable=lambda error: None):
            for form in (file, file.with_suffix("")):
                for ending in _endings(_folded(form.relative_to(self.root))):
                    index[ending].append(file)
        return index


def _folded(path: Path) -> Ending:
    return tuple(unicodedata.normalize("NFC", part).casefold() for part in path.parts)


def _endings(parts: Ending) -> list[Ending]:
    return [parts[first:] for first in range(len(parts))]
