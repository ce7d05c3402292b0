"""A table of clips, or one for each split: CSV, a workbook, JSON or Parquet."""

from dataclasses import replace
from pathlib import Path

from affetto.data.readers import records
from affetto.data.readers.headings import find_columns, heading_key, split_in
from affetto.data.readers.listed import TABLE, Listed
from affetto.data.readers.sheet import SPREADSHEETS, NoHeader, Row, Sheet, read_spreadsheet
from affetto.errors import Faults, UserError, some
from affetto.files import restored

SUFFIXES = (*SPREADSHEETS, *records.JSON, records.PARQUET)
# These tell a table that affetto wrote, by `predict`, `listen` or `pick`.
OWN_HEADINGS = (
    {"likely", "unfamiliar", "error"},
    {"path", "emotion_before"},
    {"picked_from", "picked_at"},
)


class Table(Listed):
    table: str | tuple[str, ...] = TABLE
    sheet: str | None = None

    def sheet_of(self, folder: Path, faults: Faults) -> Sheet:
        names = [self.table] if isinstance(self.table, str) else list(self.table)
        if lacking := [name for name in names if not (folder / name).is_file()]:
            raise UserError(f"{folder / lacking[0]}: there is no such table.")
        sounds, rows = records.EmbeddedSounds([folder / name for name in names]), []
        for name in names:
            try:
                own = self._rows(folder / name, name, sounds)
            except NoHeader:
                own = read_spreadsheet(
                    folder / name, name, self.lists_ratings, self.encoding, self.sheet
                )
            split = split_in(name) if names[1:] else ""
            if split and own and "split" not in map(heading_key, own[0].cells):
                own = [replace(row, cells=row.cells | {"split": split}) for row in own]
            rows += own
        root = folder if names[1:] else (folder / names[0]).parent
        sheet = Sheet(some(names, 3), rows, root)
        if embedded := next((row for row in rows if row.file), None):
            holders = (
                h for h, cell in embedded.cells.items() if cell == Path(embedded.file or "").name
            )
            sheet = replace(sheet, root=sounds.folder, columns={"file": min(holders, key=len)})
        return self._from_tools(sheet)

    def _rows(self, path: Path, name: str, sounds: records.EmbeddedSounds) -> list[Row]:
        if path.suffix.lower() == records.PARQUET:
            return records.read_parquet_rows(path, name, sounds)
        if path.suffix.lower() in records.JSON:
            return records.read_json_rows(path, name, self.encoding)
        return read_spreadsheet(path, name, self.lists_clips, self.encoding, self.sheet)

    def _from_tools(self, sheet: Sheet) -> Sheet:
        """Undo what Label Studio and affetto's own exports do to their cells."""
        header, rows = sheet.header, sheet.rows
        if any(own <= set(header) for own in OWN_HEADINGS):
            rows = [
                replace(r, cells={restored(h): restored(c) for h, c in r.cells.items()})
                for r in rows
            ]
        for heading in find_columns(header, self.named()).get("emotion", [])[:1]:
            rows = [part for row in rows for part in records.unfolded(row, heading)]
        # Label Studio writes channel 0 also where the rater heard the mix.
        regions = "annotator" in header and ("channel" not in header or _is_json(rows[0].table))
        if regions and all(row.cells.get("channel", "0") in ("", "0") for row in rows):
            rows = [
                replace(r, cells={h: r.cells[h] for h in r.cells if h != "channel"}) for r in rows
            ]
        return replace(sheet, rows=rows)

    def is_listing(self, path: Path) -> bool:
        """Whether a file that lies in a corpus's folder is a table of clips."""
        try:
            if path.suffix.lower() == records.PARQUET:
                return self.lists_clips(records.parquet_header(path))
            rows = self._rows(path, path.name, records.EmbeddedSounds([]))
        except UserError:
            return False
        return not _is_json(path.name) or self.lists_clips(Sheet("", rows, path).header)


def _is_json(name: str) -> bool:
    return name.lower().endswith(records.JSON)
