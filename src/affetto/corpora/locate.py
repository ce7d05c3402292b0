"""Finding the file that a table means, though the table was written on another machine."""

import os
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from affetto.corpora.base import SOUND_SUFFIXES
from affetto.corpora.faults import some
from affetto.corpora.sources import files_in


class Locator:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find(self, written: str) -> Path:
        """The file at that path or else, under the folder, the one whose path ends most like it."""
        path = Path(written.replace("\\", "/"))
        if os.path.isfile(exact := os.path.normpath(self.folder / path)):  # noqa: PTH113
            return Path(exact)
        parts = _folded(path)
        files = self._by_name.get(parts[-1], []) if parts else []
        for depth in range(2, len(parts) + 1):
            closer = [file for file in files if _folded(file)[-depth:-1] == parts[-depth:-1]]
            if not closer:
                # anger/1.wav is not sadness/1.wav; C:\calls\1.wav may well be 1.wav.
                moved = path.is_absolute() or ":" in parts[0] or parts[0] == ".."
                files = [f for f in files if moved or len(f.relative_to(self.folder).parts) < depth]
                break
            files = closer
        if not files:
            raise LookupError(f'there is no file "{written}" (looked beside and below the table).')
        if files[1:]:
            places = some((str(file.relative_to(self.folder)) for file in files), 3)
            raise LookupError(f'"{written}" could be {places}. Write its folder too.')
        return files[0]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for file in files_in(self.folder):
            if file.suffix.lower() in SOUND_SUFFIXES:
                name = _folded(file)[-1]
                index[name].append(file)
                index[name.removesuffix(file.suffix.lower())].append(file)
        return index


def _folded(path: Path) -> list[str]:
    return [unicodedata.normalize("NFC", part).casefold() for part in path.parts]
