"""Ratings such as arousal and valence: the mean of a clip's raters."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean

from affetto.data.labelling import NUMBER
from affetto.data.readers.base import Entry
from affetto.errors import Faults


def mean_rating(cells: Iterable[str]) -> str:
    """Of those that hold a number. With none, it is empty."""
    numbers = [float(cell.replace(",", ".")) for cell in cells if NUMBER.fullmatch(cell)]
    return str(round(fmean(numbers), 4)) if numbers else ""


def averaged(entries: list[Entry], ratings: list[str], faults: Faults) -> list[Entry]:
    """The rows of a clip's several raters as one. Rows that clash are left to be faulted."""
    clips: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        clips[entry.clip, entry.speaker].append(entry)
    found = []
    for rows in clips.values():
        if not rows[1:] or len({row.rater for row in rows} - {""}) < len(rows):
            found += rows
            continue
        cells = {name: [row.extra[name] for row in rows] for name in rows[0].extra}
        extra = {
            name: "|".join(own) if set(own) - {own[0]} else own[0] for name, own in cells.items()
        }
        extra |= {name: mean_rating(cells[name]) for name in ratings}
        found.append(replace(rows[0], extra=extra))
    if len(found) < len(entries):
        faults.notes.append("Clips with several raters got the mean of their ratings.")
    return found
