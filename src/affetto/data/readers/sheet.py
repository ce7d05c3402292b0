"""The rows of a table, from CSV, TSV or a workbook, as people save them."""

import csv
import datetime
import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from affetto.data.readers.headings import free_name
from affetto.errors import UserError, some

WORKBOOKS = (".xlsx", ".xlsm")
SPREADSHEETS = (".csv", ".tsv", *WORKBOOKS)
UTF8 = "utf-8-sig"
DIALECTS: list[dict[str, Any]] = [
    *({"delimiter": mark, "strict": True} for mark in ",;\t|"),
    {"delimiter": "\t", "quoting": csv.QUOTE_NONE},  # transcripts in TSV hold bare quotes
]

Cells = dict[int, list[str]]  # rows by their number in a spreadsheet; none is empty
IsHeader = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Row:
    cells: dict[str, str]  # by heading
    table: str  # with the number, where a user finds it
    number: int | None
    beside: Path  # from which its file's path counts
    file: Path | None = None  # if the reader has found it
    fault: str = ""


@dataclass(frozen=True)
class Sheet:
    """What every layout is first read into, with all values as text."""

    name: str
    rows: list[Row]
    root: Path  # from which clips are named
    columns: dict[str, str] = field(default_factory=dict)  # the headings that the layout fixes

    @property
    def header(self) -> list[str]:
        return list(dict.fromkeys(heading for row in self.rows for heading in row.cells))


class HoursAndMinutes(str):
    """What Excel makes of a time that is typed as `1:09`."""


class NoHeader(UserError):
    def __init__(self, table: str, found: list[str]) -> None:
        super().__init__(
            f"{table}: no row has the headings file and emotion, or those that you named (found: "
            f"{some(filter(None, found)) or 'nothing'}). Add a header, or name yours with --column "
            "file=HEADING --column emotion=HEADING. A file's name can be built from columns, as in "
            "--column file='{A}_{B}.wav', and --pattern can take the emotion from it. For "
            "ratings with no emotion, give --column emotion= with no heading."
        )


def read_spreadsheet(
    path: Path, name: str, is_header: IsHeader, encoding: str = UTF8, sheet: str | None = None
) -> list[Row]:
    if path.suffix.lower() in WORKBOOKS:
        tabs = _tabs(path, sheet)
        readings = list(tabs.values())
        if len(usable := [tab for tab in tabs if _header_row(tabs[tab], is_header)]) > 1:
            raise UserError(f"{path.name}: sheets {some(usable)} list clips. Choose with --sheet.")
    else:
        readings = list(_parsings(path, encoding, is_header))
    for cells in readings:
        if first := _header_row(cells, is_header):
            return list(_rows(cells, first, name, path.parent))
    tops = (row for cells in readings for row in islice(cells.values(), 10))
    raise NoHeader(path.name, max(tops, key=len, default=[]))


def read_text(path: Path, encoding: str = UTF8) -> str:
    try:
        text = path.read_text(encoding)
    except OSError as error:
        raise UserError(f"{path.name} cannot be opened ({error.strerror}).") from None
    except (UnicodeError, LookupError) as error:
        raise UserError(
            f"{path.name} is not text in the encoding {encoding} ({error}). Save it as CSV UTF-8 "
            "or xlsx, or give its --encoding, such as cp1252 or utf-16."
        ) from None
    # `add` remembers an encoding, and cp1252 would garble UTF-8 without an error.
    with suppress(UnicodeError):
        plain = "" if encoding == UTF8 else path.read_text(UTF8)
        if not plain.isascii() and plain != text.removeprefix("\ufeff"):
            raise UserError(f"{path.name} is UTF-8, not {encoding}. Give --encoding utf-8.")
    return text


def tidy(cell: str) -> str:
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\ufeff", "").replace("\u200b", "")
    return cell.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").strip()


def _parsings(path: Path, encoding: str, is_header: IsHeader) -> Iterator[Cells]:
    text = read_text(path, encoding)
    for dialect in DIALECTS:
        cells: Cells = {}
        number = 0
        try:
            rows = csv.reader(io.StringIO(text), skipinitialspace=True, **dialect)
            for number, row in enumerate(rows, start=1):
                if any(row := [tidy(cell) for cell in row]):
                    cells[number] = row
        except csv.Error as error:
            if dialect["delimiter"] != "\t" and _header_row(cells, is_header):
                place = f"{path.name}, row {number + 1}"
                raise UserError(f"{place}: a quotation mark is out of place ({error}).") from None
        else:
            yield cells
            if _header_row(cells, is_header):
                return


def _tabs(path: Path, only: str | None) -> dict[str, Cells]:
    import openpyxl

    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            names = book.sheetnames
            tabs = {tab.title: _cells(tab) for tab in book.worksheets if only in (None, tab.title)}
    except Exception as error:  # each of its layers, from zlib to XML, has errors of its own
        raise UserError(
            f"{path.name} is damaged, or not an Excel workbook ({error}). Save it again as xlsx."
        ) from None
    if only is not None and not tabs:
        raise UserError(f'{path.name} has no sheet "{only}", but {some(names)}.')
    return tabs


def _cells(tab: Any) -> Cells:
    tab.reset_dimensions()  # or one coloured cell far away makes every row reach that far
    cells = {}
    for number, row in enumerate(tab.iter_rows(), start=1):
        if used := [column for column, cell in enumerate(row) if cell.value is not None]:
            cells[number] = [_shown(cell) for cell in row[: used[-1] + 1]]
    return {number: row for number, row in cells.items() if any(row)}


def _shown(cell: Any) -> str:
    """Excel keeps speaker 007 as the number 7 with the format 000."""
    value, form = cell.value, cell.number_format
    if isinstance(value, int) and re.fullmatch("0+", form):
        return str(value).zfill(len(form))
    if isinstance(value, datetime.time) and value != datetime.time() and "s" not in form.lower():
        return HoursAndMinutes(f"{value.hour}:{value.minute:02}")
    return "" if value is None else tidy(str(value))


def _header_row(cells: Cells, is_header: IsHeader) -> int | None:
    return next((number for number, row in islice(cells.items(), 100) if is_header(row)), None)


def _rows(cells: Cells, first: int, table: str, beside: Path) -> Iterator[Row]:
    header = cells[first]
    below = {number: row for number, row in cells.items() if number > first and row != header}
    used = {column for row in below.values() for column, cell in enumerate(row) if cell}
    names: dict[str, int] = {}
    for column, heading in enumerate(header):
        # A first column with no heading is the row numbers of R or pandas.
        if heading or (column and column in used):
            names[free_name(heading or f"column_{column + 1}", names)] = column
    for number, row in below.items():
        fault = ""
        if any(row[len(header) :]):
            fault = (
                f"it has {len(row)} cells under {len(header)} headings. "
                "Put quotes round a cell that holds the separator."
            )
        own = {name: row[column] if column < len(row) else "" for name, column in names.items()}
        yield Row(own, table, number, beside, fault=fault)
