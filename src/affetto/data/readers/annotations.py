"""The tables that public corpora come with: on their speakers, their texts and their ratings."""

import csv
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from affetto.data.origins import PUBLIC
from affetto.data.readers.headings import find_columns
from affetto.data.readers.kaldi import read_pairs
from affetto.data.readers.ratings import mean_rating
from affetto.data.readers.sheet import read_spreadsheet, read_text
from affetto.errors import UserError

Annotations = dict[str, dict[str, str]]  # cells by heading, for each file's stem or each speaker

RATINGS = {"arousal": "_A", "valence": "_V", "dominance": "_D"}  # how EmoTale's headings end
VOICE_ONLY = "1"  # begins the row's number in CREMA-D; 2 is the face alone, and 3 is both


def read_annotations(tables: Iterable[Path]) -> Annotations:
    found: Annotations = defaultdict(dict)
    for table in tables:
        reader = next((READERS[glob] for glob in READERS if table.match(glob)), _spreadsheet)
        for key, cells in reader(table).items():
            found[key] |= cells
    return dict(found)


def _spreadsheet(table: Path) -> Annotations:
    rows = read_spreadsheet(table, table.name, any)
    columns = find_columns(list(rows[0].cells), {}) if rows else {}
    headings = columns.get("file") or columns.get("speaker", [])
    return {Path(row.cells.pop(key)).stem: row.cells for key in headings for row in rows}


def _emotale_ratings(table: Path) -> Annotations:
    found, emotions = _spreadsheet(table), PUBLIC["emotale"].emotions
    for cells in found.values():
        for name, end in RATINGS.items():
            cells[name] = mean_rating(cells[heading] for heading in cells if heading.endswith(end))
        votes = [text for heading, text in cells.items() if heading.endswith("_cat") and text]
        cells["votes"] = " ".join(emotions.get(vote, vote) for vote in votes)
    return found


def _crema_votes(table: Path) -> Annotations:
    emotions = {code[0]: name for code, name in PUBLIC["crema-d"].emotions.items()}
    # The column that tells the voice from the face has no heading, which a spreadsheet would drop.
    rows = csv.DictReader(read_text(table).splitlines())
    try:
        return {
            row["fileName"]: {
                "votes": " ".join(name for a, name in emotions.items() for _ in range(int(row[a])))
            }
            for row in rows
            if row[""].startswith(VOICE_ONLY)
        }
    except (KeyError, TypeError, ValueError, csv.Error):
        raise UserError(
            f"{table.name}, row {rows.line_num}: these are not votes as CREMA-D's authors count "
            "them. Get the file again, or remove it."
        ) from None


def _librispeech_speakers(table: Path) -> Annotations:
    lines = (line for line in read_text(table).splitlines() if not line.startswith(";"))
    rows = ([cell.strip() for cell in line.split("|")] for line in lines)
    return {row[0]: {"gender": row[1], "subset": row[2]} for row in rows if row[2:]}


def _pairs_as(heading: str) -> Callable[[Path], Annotations]:
    return lambda table: {key: {heading: text} for key, text in read_pairs(table).items()}


READERS: dict[str, Callable[[Path], Annotations]] = {
    "annotations.csv": _emotale_ratings,
    "tabulatedVotes.csv": _crema_votes,
    "SPEAKERS.TXT": _librispeech_speakers,
    "*.trans.txt": _pairs_as("sentence"),
    "text": _pairs_as("sentence"),
    "spk2gender": _pairs_as("gender"),
    "spk2age": _pairs_as("age"),
    "wav.scp": lambda table: {key: {"split": table.parent.name} for key in read_pairs(table)},
}
