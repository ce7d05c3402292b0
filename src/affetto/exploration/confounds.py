"""Confounds: classes that one column gives away, without a word being heard.

The measure is informedness (Youden's J): the hit rate less the false alarm rate of the best rule
that tells one class from the rest by that column alone. A column with many values fits any labels,
so it is corrected by its mean over shuffled labels, as adjusted mutual information is.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import random_table

from affetto.errors import some

SHUFFLES = 200
LEAST_STRENGTH = 0.3
LEAST_DEVIATIONS = 4  # above the mean of the shuffles, since every column and class is tried
MOST_BINS, CLIPS_PER_BIN = 10, 8
FIELDS = ["column", "emotion", "strength", "flagged", "values", "inside", "outside"]


def confounds(columns: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """A row for each column and class, the strongest first.

    `strength` runs from 0 at chance to 1. The `values` that point to the class hold the share
    `inside` of its clips, and the share `outside` of all other clips.
    """
    rows = [
        {"column": name, **found}
        for name, column in columns.items()
        for groups in _groupings(column)
        if groups.nunique() > 1 and labels.nunique() > 1
        for found in _by_class(groups, labels, column)
    ]
    table = pd.DataFrame(rows, columns=FIELDS).astype({"flagged": bool})
    table = table.sort_values(["flagged", "strength"], ascending=False, kind="stable")
    return table.drop_duplicates(["column", "emotion"], ignore_index=True)


def _groupings(column: pd.Series) -> Iterator[pd.Series]:
    """Text by its values, and measurements in quantiles. Text that is numbers may be either."""
    bins = int(np.clip(len(column) // CLIPS_PER_BIN, 2, MOST_BINS))
    numbers = pd.to_numeric(column, errors="coerce").replace([np.inf, -np.inf], np.nan)
    many = numbers.nunique() > bins
    if not (many and pd.api.types.is_numeric_dtype(column)):
        yield column.astype(str).replace("", "(none)")
    is_name = column.name in ("speaker", "sentence")
    if many and not is_name and numbers[column != ""].notna().mean() > 0.9:
        edges = numbers.quantile(np.arange(1, bins) / bins).unique()
        places = pd.Series(np.searchsorted(edges, numbers), column.index)
        yield places.where(numbers.notna(), -2)  # no neighbour of a bin


def _shares(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of values by classes: each value's share of a class's clips, and of all the others."""
    others = counts.sum(axis=1, keepdims=True) - counts
    return counts / counts.sum(axis=0), others / others.sum(axis=0)


def _informedness(counts: np.ndarray) -> np.ndarray:
    return np.maximum(np.subtract(*_shares(counts)), 0).sum(axis=0)


def _by_class(groups: pd.Series, labels: pd.Series, column: pd.Series) -> Iterator[dict]:
    table = labels.groupby([groups.to_numpy(), labels.to_numpy()]).size().unstack(fill_value=0)
    counts = table.to_numpy()
    tables = random_table(counts.sum(axis=1), counts.sum(axis=0), seed=0)
    shuffled = np.array([_informedness(tables.rvs(method="boyett")) for _ in range(SHUFFLES)])
    chance, deviation = shuffled.mean(axis=0), shuffled.std(axis=0)
    excess = _informedness(counts) - chance
    strength = np.clip(excess / np.maximum(1 - chance, 1e-3), 0, 1)
    flagged = (strength >= LEAST_STRENGTH) & (excess > LEAST_DEVIATIONS * deviation)
    inside, outside = _shares(counts)
    for number, emotion in enumerate(table.columns):
        lead = pd.Series(inside[:, number] - outside[:, number], table.index)
        telling = (lead > 0).to_numpy()
        values = lead[telling].sort_values(ascending=False, kind="stable").index
        yield {
            "emotion": emotion,
            "strength": strength[number],
            "flagged": flagged[number],
            "values": _ranges(values, groups, column) if groups.dtype == int else some(values, 3),
            "inside": inside[telling, number].sum(),
            "outside": outside[telling, number].sum(),
        }


def _ranges(bins: pd.Index, groups: pd.Series, column: pd.Series) -> str:
    """Neighbouring bins as one range."""
    numbers, ordered = pd.to_numeric(column, errors="coerce"), np.sort(bins)
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    parts = (numbers[groups.isin(run)] for run in runs if len(run))
    return ", ".join(
        f"{part.min():.5g} to {part.max():.5g}" if part.notna().any() else "(none)"
        for part in parts
    )
