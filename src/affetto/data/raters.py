"""What raters said of a manifest's clips: their ratings, and their votes for classes."""

import re
from collections.abc import Callable, Mapping
from statistics import fmean

import numpy as np
import pandas as pd

from affetto.data.labelling import NUMBER, RATING
from affetto.data.labels import emotion_name, label_key
from affetto.data.manifest import Manifest
from affetto.data.selection import check_column, mapped
from affetto.errors import UserError, some

VOTES = "votes"
BLANK = {"", "na", "n/a", "nan", "none", "null", "-", "?"}
ROUNDED = 0.051  # how far a mean that was written with one decimal may be off


def ratings(rows: Manifest, column: str, name: str) -> pd.Series:
    """A column's numbers, with NaN for a blank. A cell with several raters' gives their mean."""
    check_column(rows, column, name)
    cells = rows[column].fillna("").astype(str)
    numbers = {cell: _rating(cell) for cell in cells.unique()}
    if odd := [cell for cell, number in numbers.items() if number is None]:
        first = rows["clip"][cells == odd[0]].iloc[0]
        raise UserError(
            f"The column {column} of {name} cannot be a target, as it holds more than numbers: "
            f"{some((f'{cell[:30]!r}' for cell in odd), 4)}, first for the clip {first}. Empty "
            "those cells, or leave their clips out with the split's `where`."
        )
    return cells.map(numbers).astype(float)


def _rating(cell: str) -> float | None:
    parts = [part for part in map(label_key, cell.split("|")) if part not in BLANK]
    if not all(NUMBER.fullmatch(part.removesuffix(".")) for part in parts):
        return None
    return fmean(float(part.replace(",", ".")) for part in parts) if parts else np.nan


def single_ratings(rows: Manifest, target: str, means: pd.Series) -> np.ndarray | None:
    """Clips by raters, if some columns are named as each rater's and their mean is the target.

    Such names are `ann_arousal`, `arousal_2` and, with the target's initial, `a1_A`. The target's
    own cells may hold them too, as `3|4|2`.
    """
    parts = rows[target].astype(str).str.split("|", expand=True)
    if parts.shape[1] > 1:
        return parts.fillna("").map(_rating).to_numpy(float)
    word = re.escape(target)
    patterns = (
        rf"(?i).+[\W_]{word}",
        rf"(?i){word}[\W_]?.+",
        rf".+_{re.escape(target[0].upper())}",
    )
    for pattern in patterns:
        columns = {}
        for column in filter(re.compile(pattern).fullmatch, rows):
            numbers = rows[column].fillna("").astype(str).map(_rating).astype(float)
            if numbers.notna().any() and not numbers.equals(means):
                columns[column] = numbers
        table = pd.DataFrame(columns, rows.index)
        if len(columns) > 1 and not ((table.mean(axis=1) - means).abs() > ROUNDED).any():
            return table.to_numpy()
    return None


def _votes(rows: Manifest) -> tuple[np.ndarray, dict[str, list[str]]]:
    """Each clip's cell, and the emotions that each cell names."""
    known = set(map(label_key, rows["emotion"].unique()))

    def names(cell: str) -> list[str]:
        whole = "|" in cell or label_key(cell) in known  # a label may have a space in it
        return [emotion_name(x.strip()) for x in cell.split("|" if whole else None) if x.strip()]

    cells = rows[VOTES].fillna("").astype(str).to_numpy()
    return cells, {cell: names(cell) for cell in set(cells)}


def mapped_votes(rows: Manifest, pairs: Mapping[str, str | None]) -> list[str]:
    """The cells of `votes`, with each vote renamed or dropped as a label is."""
    cells, said = _votes(rows)
    old = pd.Series(sorted({name for names in said.values() for name in names}), dtype=str)
    new = dict(zip(old, mapped(old, pairs), strict=True))
    changed = {
        cell: "|".join(new[name] for name in names if new[name])
        for cell, names in said.items()
        if any(new[name] != name for name in names)
    }
    return [changed.get(cell, cell) for cell in map(str, cells)]


def vote_counts(
    rows: Manifest, classes: list[str], class_of: Callable[[Manifest], pd.Series]
) -> np.ndarray | None:
    """Clips by classes, or None if there is no vote. Votes for anything else are left out.

    `class_of` gives the class of rows by their `emotion`, as it does for the clips' own labels.
    """
    if VOTES not in rows:
        return None
    cells, said = _votes(rows)
    clip = np.repeat(np.arange(len(rows)), [len(said[cell]) for cell in cells])
    votes = rows[["gender"]].iloc[clip].reset_index(drop=True)
    votes["emotion"] = pd.Series([name for cell in cells for name in said[cell]], dtype=str)
    counts = np.zeros((len(rows), len(classes) + 1))
    if len(votes):
        numbers = pd.Index(map(label_key, classes)).get_indexer(class_of(votes).map(label_key))
        np.add.at(counts, (clip, numbers), 1)
    return (
        counts[:, :-1] if counts[:, :-1].any() else None
    )  # the last column took those of no class


def raters_columns(rows: Manifest) -> set[str]:
    """Those that say what listeners heard, by their names: EmoTale's, and the usual ratings."""
    named = re.compile(rf"{VOTES}|a\d+_([AVD]|cat)|gt_emotion")
    return {name for name in rows if named.fullmatch(name) or RATING.search(name)}
