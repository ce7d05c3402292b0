"""Reading a sheet's rows: which column is which field, and what is wrong with a row."""

import os
from dataclasses import replace
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Any

from affetto.data.labelling import NUMBER, RATING, LabelMap
from affetto.data.labels import EMOTIONS, emotion_name
from affetto.data.manifest import CHANNEL, COLUMNS
from affetto.data.readers.base import Entry
from affetto.data.readers.headings import (
    HEADINGS,
    filled,
    find_columns,
    free_name,
    heading_key,
    is_template,
    seconds,
)
from affetto.data.readers.locator import Locator
from affetto.data.readers.patterns import match_path, pattern_fields
from affetto.data.readers.sheet import HoursAndMinutes, NoHeader, Row, Sheet
from affetto.errors import UserError, some

if TYPE_CHECKING:
    from affetto.data.readers.listed import Listed

RESERVED = {*COLUMNS, CHANNEL, "file"}
TIMES = ("start", "end", "duration")
NO_VALUE = {"", "-", "?", "n/a", "N/A", "#N/A", "nan", "NaN", "null", "NULL", "#REF!", "#VALUE!"}
SIDES = {"left": 0, "l": 0, "a": 0, "right": 1, "r": 1, "b": 1}
MIX = {"", "mix", "both", "mono"}


class RowReader:
    """Decides once which column is what, and then reads each row by that."""

    def __init__(self, corpus: "Listed", sheet: Sheet, folder: Path) -> None:
        self.corpus, self.sheet, self.folder = corpus, sheet, folder
        self.named, self.header = sheet.columns | corpus.named(), sheet.header
        self.from_path, self.label_map = pattern_fields(corpus.pattern), LabelMap(corpus.map)
        self.audio = Path(os.path.normpath(folder / corpus.audio)) if corpus.audio else None
        if self.audio and not self.audio.is_dir():
            raise UserError(f"--audio {self.audio}: there is no such folder.")
        self.locator = Locator(self.audio or folder)
        self.columns = find_columns(self.header, self.named)
        self._check_columns()
        self.templates = {f: text for f, text in self.named.items() if is_template(text)}
        for field in self.columns.keys() - {"file", "emotion"}:
            if not any(self._values(field)):
                del self.columns[field]
        self._check_channels()
        self.kept = self._kept()
        self.ratings = [] if "emotion" in {*self.columns, *self.from_path} else self._ratings()
        # Several columns of labels are raters. Several of numbers, named as labels, are scores.
        own = [] if "emotion" in self.templates else self.columns.get("emotion", [])
        self.several = own if own[1:] else []
        cells = {row.cells.get(heading, "") for row in sheet.rows for heading in self.several}
        labels = any(not name[1:] or emotion_name(name) in EMOTIONS for name in self.several)
        self.scored = labels and all(map(NUMBER.fullmatch, cells - NO_VALUE))

    def _check_columns(self) -> None:
        name, header = self.sheet.name, self.header
        for field, heading in self.corpus.columns.items():
            if heading and field in self.from_path:
                raise UserError(f"Both --pattern and --column give the {field}. Keep one.")
            if heading and field not in self.columns and field != "duration":
                raise UserError(f'{name} has no column "{heading}", but {some(header)}.')
        if "file" not in {*self.columns, *self.from_path}:
            raise NoHeader(name, header)
        keys = [heading_key(heading) for heading in header]
        for what, own in self.columns.items():
            if own[1:] and what != "emotion" and not is_template(self.named[what]):
                raise UserError(f"The {what} can come from one column, not from {some(own)}.")
            for heading in own:
                unclear = keys.count(heading_key(heading)) > 1 and self.named.get(what) != heading
                if unclear or (f"{heading}_original" in header and heading not in RESERVED):
                    raise UserError(f'{name} has two columns "{heading}". Rename one.')

    def _check_channels(self) -> None:
        if CHANNEL not in self.columns:
            return
        written = {text.casefold() for text in self._values(CHANNEL)} - MIX - NO_VALUE
        numbers = {_whole(text) for text in written} - {None}
        if CHANNEL not in self.named and not numbers and not written <= SIDES.keys():
            del self.columns[CHANNEL]  # such as phone and web
        elif numbers and 0 not in numbers and self.corpus.first_channel is None:
            raise UserError(
                f"{self.sheet.name}: its channels are {some(sorted(written), 5)}, which may count "
                "from 0 or from 1. Give the left channel's number with --first-channel 0 or "
                "--first-channel 1. To hear the mix of all channels, give --column channel="
            )

    def _ratings(self) -> list[str]:
        """The columns of numbers that a table with no emotion has in its place."""
        found = []
        for heading, name in self.kept.items():
            cells = {row.cells.get(heading, "") for row in self.sheet.rows} - NO_VALUE
            meant = RATING.search(heading) or self.corpus.columns.get("emotion") == ""
            if meant and cells and all(map(NUMBER.fullmatch, cells)):
                found.append(name)
        fields = {heading for own in self.columns.values() for heading in own}
        if not (found := [name for name in found if name not in fields]):
            raise NoHeader(self.sheet.name, self.header)
        return found

    def _values(self, field: str) -> list[str]:
        return [self._cell(row, field) for row in self.sheet.rows]

    def _cell(self, row: Row, field: str) -> str:
        cells = [row.cells.get(heading, "") for heading in self.columns[field]]
        if field in self.templates:
            return filled(self.templates[field], cells) if all(cells) else ""
        return cells[0] if cells else self.named[field]

    def _kept(self) -> dict[str, str]:
        """The name of each column and field of the pattern that the manifest has no place for."""
        plain = {f: own[0] for f, own in self.columns.items() if own and not own[1:]}
        moved = {
            heading
            for field, heading in plain.items()
            if field not in self.templates
            and (field == "file" or (field in RESERVED and heading_key(heading) == field))
        }
        empty = {h for h in self.header if not any(row.cells.get(h) for row in self.sheet.rows)}
        own = [f"{{{name}}}" for name in self.from_path if name not in HEADINGS]
        kept: dict[str, str] = {}
        for heading in [*own, *self.header]:
            name = heading.strip("{}") if heading in own else heading
            like_a_field = heading_key(name) in RESERVED & HEADINGS.keys()
            if heading not in moved and not (like_a_field and heading in empty):
                others = {*RESERVED, *kept.values(), *(h for h in self.header if h != heading)}
                if heading in own:
                    others -= set(self.header) - RESERVED
                kept[heading] = free_name(name, others | ({name} if like_a_field else set()))
        return kept

    def notes(self) -> list[str]:
        taken = [f"{field} from the pattern" for field in self.from_path if field in HEADINGS]
        for field, own in self.columns.items():
            source = self.templates.get(field) or ", ".join(own) or self.named[field]
            if self.sheet.columns.get(field) != source:
                taken.append(f'{field} from "{source}"')
        used = {heading for own in self.columns.values() for heading in own}
        kept = [
            name if name == heading.strip("{}") else f"{heading} (as {name})"
            for heading, name in self.kept.items()
            if heading not in used
        ]
        notes = [f"In {self.sheet.name}, took {', '.join(taken)}."] * bool(taken)
        notes += [f"Also kept: {some(kept)}."] * bool(kept)
        if self.ratings:
            notes.append(
                f"It has no emotion column, but numbers under {some(self.ratings, 5)}. Train on "
                f"one with --target COLUMN, as in --target {quote(self.ratings[0])}. If it does "
                "have emotions, add it with --column emotion=HEADING."
            )
        timed = [h for h in self.kept if heading_key(h).startswith(("start", "begin", "onset"))]
        if timed and "start" not in {*self.columns, *self.named}:
            notes.append(
                f'"{timed[0]}" is not read as a time, so clips start where their files do. If it '
                "is one in seconds, give --column start=HEADING --column end=HEADING."
            )
        return notes

    def read(self, row: Row) -> tuple[Entry | None, dict[str, str]]:
        """The row's entry or else, by kind, all that is wrong with it."""
        if row.fault:
            return None, {"row": row.fault}
        written = {field: self._cell(row, field) for field in self.columns}
        causes: dict[str, str] = {}
        file, found = self._file(row, written["file"], causes)
        written |= {field: text for field, text in found.items() if field in HEADINGS}
        values = {field: self._value(field, text) for field, text in written.items()}
        votes: tuple[str, ...] = ()
        if self.scored:
            values["emotion"] = _highest({name: row.cells.get(name, "") for name in self.several})
        elif self.several:
            cells = (row.cells.get(heading, "") for heading in self.several)
            votes = tuple(filter(None, (self._value("emotion", cell) for cell in cells)))
            values["emotion"] = votes[0] if votes else ""
        for field in ("emotion", "speaker"):
            if values.get(field) == "" and self.label_map.key(field, "") is None:
                causes[field] = f"it has no {field}."
        start, end = self._span(written, causes)
        channel = self._channel(values.get(CHANNEL, ""), causes)
        if causes or file is None:
            unwanted = (
                "emotion" in values and self.label_map.get("emotion", values["emotion"]) == ""
            )
            return None, {} if unwanted and not votes else causes
        own = row.cells | {f"{{{name}}}": text for name, text in found.items()}
        texts: dict[str, Any] = {
            f: values.get(f, "") for f in ("emotion", "speaker", "gender", "sentence", "rater")
        }
        extra = {name: own.get(heading, "") for heading, name in self.kept.items()}
        entry = Entry("", file, **texts, start=start, end=end, channel=channel, votes=votes)
        return replace(entry, row=row.number, table=row.table, extra=extra), {}

    def _value(self, field: str, text: str) -> str:
        return "" if text in NO_VALUE and self.label_map.key(field, text) is None else text

    def _file(
        self, row: Row, written: str, causes: dict[str, str]
    ) -> tuple[Path | None, dict[str, str]]:
        """With the fields that the pattern finds in its path."""
        if not row.file and written in NO_VALUE:
            causes["file"] = "it has no file."
            return None, {}
        try:
            file = row.file or self.locator.find(written, self.audio or row.beside)
        except LookupError as error:
            causes["lost"] = str(error)
            return None, {}
        if not (pattern := self.corpus.pattern):
            return file, {}
        path = file.as_posix()
        found = match_path(pattern, path.removeprefix(f"{self.folder.as_posix()}/"))
        # Unlike a folder of clips, a table may lie inside the folders that its pattern names.
        if found is None and (not row.number or (found := match_path(pattern, path)) is None):
            cause = f'the pattern "{pattern}" does not fit "{os.path.relpath(file, self.folder)}"'
            causes["pattern"] = f"{cause}. Rename the file, or change the pattern."
        return file, found or {}

    def _span(
        self, written: dict[str, str], causes: dict[str, str]
    ) -> tuple[float | None, float | None]:
        texts = {
            field: written[field] for field in TIMES if written.get(field, "") not in ("", "NaT")
        }
        # Beside a real time, NaN is a time that was lost, not the edge of the file.
        if set(texts.values()) <= NO_VALUE:
            return None, None
        times = {f: seconds(text, *self.columns.get(f, [])[:1]) for f, text in texts.items()}
        for field, text in texts.items():
            if isinstance(text, HoursAndMinutes):
                times[field], causes[field] = (
                    None,
                    (
                        f"Excel holds its {field}, {text}, as hours and minutes. Write it in "
                        "seconds or as h:mm:ss, or type it again in a column of text."
                    ),
                )
            elif times[field] is None:
                causes[field] = f'its {field}, "{text}", is not a time such as 75.5 or 1:15.5.'
        start, end = times.get("start"), times.get("end")
        if (duration := times.get("duration")) is not None:
            end = round((start or 0) + duration, 6)
        if end is not None and end <= (start or 0):
            causes["order"] = f"it ends at {end:g} s, which is not after its start."
        return start, end

    def _channel(self, text: str, causes: dict[str, str]) -> int | None:
        if (word := text.casefold()) in MIX or word in SIDES:
            return SIDES.get(word)
        first = self.corpus.first_channel or 0
        if (number := _whole(word)) is None or number < first:
            causes[CHANNEL] = f'its channel, "{text}", is not left, right or a number from {first}.'
            return None
        return number - first


def _highest(scores: dict[str, str]) -> str:
    """The label with the most votes. Those that tie are joined, which marks the clip."""
    given = {
        name: float(text.replace(",", ".")) for name, text in scores.items() if text not in NO_VALUE
    }
    return "|".join(name for name, score in given.items() if score == max(given.values()))


def _whole(text: str) -> int | None:
    digits = text.removesuffix(".0")
    return int(digits) if digits.isdecimal() else None
