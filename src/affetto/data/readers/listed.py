"""From a sheet's rows to clips, for every layout that can be read as a table."""

import csv
import os
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import field_validator

from affetto.data.labelling import RATING
from affetto.data.manifest import CHANNEL
from affetto.data.readers.base import Corpus, Entry, copy_sounds
from affetto.data.readers.headings import (
    find_columns,
)
from affetto.data.readers.patterns import pattern_fields
from affetto.data.readers.ratings import averaged
from affetto.data.readers.rows import RowReader
from affetto.data.readers.sheet import UTF8, Sheet
from affetto.errors import Faults

Column = Literal[
    "file", "emotion", "speaker", "gender", "sentence",
    "start", "end", "duration", "channel", "rater",
]  # fmt: skip

TABLE = "clips.csv"
OPTIONAL = ("speaker", "gender", "sentence", "start", "end", "channel")  # in the copy's table
ADVICE = {
    "emotion": "To leave out the clips that have no emotion, give --map =",
    "speaker": "To leave out the clips that have no speaker, give --map speaker:=",
    "lost": "If the recordings are in another folder, name it with --audio.",
}


class Listed(Corpus):
    """A corpus whose reader gives rows. Columns, a pattern or both give each clip's fields."""

    columns: dict[Column, str] = {}  # noqa: RUF012
    pattern: str | None = None
    audio: str | None = None  # the folder of the recordings, from the corpus's own
    encoding: str = UTF8
    first_channel: Literal[0, 1] | None = None  # the number of the left channel

    @field_validator("pattern")
    @classmethod
    def _names_a_field(cls, pattern: str | None) -> str | None:
        if pattern and not set(pattern_fields(pattern)) - {"file"}:
            raise ValueError("it names no field. Write it like `{speaker}_*_{emotion}`.")
        return pattern or None

    @abstractmethod
    def sheet_of(self, folder: Path, faults: Faults) -> Sheet: ...

    def entries(self, folder: Path, faults: Faults) -> list[Entry]:
        folder = Path(os.path.abspath(folder))  # noqa: PTH100
        sheet = self.sheet_of(folder, faults)
        if not sheet.rows:
            return []
        reader, entries = RowReader(self, sheet, folder), []
        for row in sheet.rows:
            entry, causes = reader.read(row)
            for kind, cause in causes.items():
                place = f"{row.table}, row {row.number}" if row.number else row.table
                faults.add(kind, f"{place}: {cause}", row.number, ADVICE.get(kind, ""))
            entries += [entry] if entry else []
        faults.notes += reader.notes()
        # Files above or away from the table are named from the folder that holds them all.
        folders, root = {entry.file.parent for entry in entries}, sheet.root
        if not all(own.is_relative_to(root) for own in folders):
            root = Path(os.path.commonpath(list(folders)))
            if not self.audio:
                faults.notes.append(f"Found the recordings in {root}.")
        entries = [replace(own, name=own.file.relative_to(root).as_posix()) for own in entries]
        return averaged(entries, reader.ratings, faults) if reader.ratings else entries

    def named(self) -> dict[str, str]:
        """The user's headings. A field that the pattern gives is read from no column."""
        return dict.fromkeys(pattern_fields(self.pattern), "") | {
            str(field): heading for field, heading in self.columns.items()
        }

    def lists_clips(self, header: list[str]) -> bool:
        found = {*find_columns(header, self.named()), *pattern_fields(self.pattern)}
        return {"file", "emotion"} <= found

    def lists_ratings(self, header: list[str]) -> bool:
        rated = self.columns.get("emotion") == "" or any(map(RATING.search, header))
        return rated and "file" in find_columns(header, self.named())

    def copy_in(self, source: Path, entries: list[Entry], target: Path) -> Corpus:
        """The copy has a plain table of its own, which names no file by a path of this machine."""
        from affetto.data.readers.table import Table

        copy_sounds(entries, target)
        given = [f for f in OPTIONAL if any(getattr(e, f) not in ("", None) for e in entries)]
        labelled = any(entry.emotion for entry in entries)
        fields = ["emotion"] * labelled + given
        extra = list(dict.fromkeys(name for entry in entries for name in entry.extra))
        with (target / TABLE).open("w", encoding="utf-8", newline="") as file:
            table = csv.writer(file)
            table.writerow(header := ["file", *fields, *extra])
            for entry in sorted(entries, key=lambda entry: entry.clip):
                own = (getattr(entry, field) for field in fields)
                table.writerow([entry.name, *own, *(entry.extra.get(name, "") for name in extra)])
        # A column that is only kept, such as `text`, must not be taken for a field next time.
        found, columns = find_columns(header, {}), {} if labelled else {"emotion": ""}
        for field in (field for field in found if field != "rater" and found[field] != [field]):
            columns[field] = field if field in header else ""
        plain = {
            "kind": "table",
            "columns": columns,
            "first_channel": 0 if CHANNEL in given else None,
        }
        about = self.model_dump(include=set(Corpus.model_fields) - {"map"})
        return Table.model_validate(about | plain)
