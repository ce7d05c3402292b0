"""Fayyad and Irani's (1993) discretisation by minimum description length, as Weka does it.

All the intervals of a block of columns lie end to end in one array, and are split together.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

BLOCK_VALUES = 2**16  # few enough to stay in the processor's cache
# Information is counted in whole units, so that sums are exact and equal gains are equal.
UNITS_PER_BIT = 2**32


class Supervised(BaseEstimator):
    """A transformer that learns from class labels."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _checked(self, X: ArrayLike, y: Any) -> tuple[np.ndarray, np.ndarray]:
        rows, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        return rows, np.unique(y, return_inverse=True)[1]


class MDLDiscretizer(OneToOneFeatureMixin, TransformerMixin, Supervised):
    """Replace each value by the number of its bin. A value on a cut point is in the lower bin.

    With `better_encoding`, a cut is charged for the distinct values only (Weka's `-E`).

    >>> MDLDiscretizer().fit([[value] for value in range(10)], list("aaaaabbbbb")).cut_points_
    [array([4.5])]
    """

    def __init__(self, better_encoding: bool = False) -> None:
        self.better_encoding = better_encoding

    def fit(self, X: ArrayLike, y: Any) -> Self:
        rows, labels = self._checked(X, y)
        step = max(1, BLOCK_VALUES // len(rows))
        self.cut_points_ = [
            cuts
            for start in range(0, rows.shape[1], step)
            for cuts in cut_points(rows[:, start : start + step], labels, self.better_encoding)
        ]
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        bins = np.zeros(rows.shape[::-1])
        for column, cuts in enumerate(self.cut_points_):
            if len(cuts):
                bins[column] = cuts.searchsorted(rows[:, column])
        return bins.T


def bits(counts: np.ndarray) -> np.ndarray:
    return xlogy(counts, counts) / np.log(2)


def entropy(counts: np.ndarray) -> np.ndarray:
    """In bits, of each row of counts."""
    total = counts.sum(axis=1)
    return (bits(total) - bits(counts).sum(axis=1)) / total


def cut_points(rows: np.ndarray, labels: np.ndarray, better_encoding: bool) -> list[np.ndarray]:
    clips, width = rows.shape
    classes = int(labels.max()) + 1
    columns = np.ascontiguousarray(rows.T)
    order = columns.argsort(axis=1)
    values = np.take_along_axis(columns, order, axis=1).ravel()
    label = labels.astype(np.min_scalar_type(classes))[order]
    rank = ranks_in_class(label).ravel()
    label, place, sizes = label.ravel(), np.arange(values.size), np.full(width, clips)
    rises = np.append(values[:-1] < values[1:], False)
    # What one more clip adds to n log n.
    step = np.diff(np.rint(bits(np.arange(clips + 1)) * UNITS_PER_BIT).astype(np.int64))

    found = []
    while len(sizes):
        ends = sizes.cumsum()
        starts = ends - sizes
        before = np.arange(ends[-1]) - starts.repeat(sizes)
        cell = np.arange(0, len(sizes) * classes, classes).repeat(sizes) + label
        counts = np.bincount(cell, minlength=len(sizes) * classes)

        # Moving a clip to the left of the cut changes four terms of the entropy. The changes sum
        # to zero over an interval, so one running sum gives every cut's gain in every interval.
        gains = step[rank] - step[counts[cell] - 1 - rank]
        gains += step[(sizes - 1).repeat(sizes) - before] - step[before]
        rises[ends - 1] = False
        gains = gains.cumsum() * rises
        most = np.maximum.reduceat(gains, starts)
        peaks = np.flatnonzero(gains == most.repeat(sizes))
        best = peaks[peaks.searchsorted(starts)]

        on_right = before > (best - starts).repeat(sizes)
        left = np.bincount(cell[~on_right], minlength=len(counts))
        choices = np.add.reduceat(rises, starts, dtype=int) if better_encoding else sizes - 1
        split = most > 0
        whole, lower = (part.reshape(-1, classes)[split] for part in (counts, left))
        split[split] = most[split] / UNITS_PER_BIT > cost(whole, lower, choices[split])
        found.append(place[best[split]])

        kept = split.repeat(sizes)
        rank = (rank - left[cell] * on_right)[kept]
        label, place, rises = label[kept], place[kept], rises[kept]
        sizes = np.column_stack([best + 1 - starts, ends - best - 1])[split].ravel()

    places = np.sort(np.concatenate(found))
    cuts = (values[places] + values[places + 1]) / 2
    return np.split(cuts, places.searchsorted(np.arange(1, width) * clips))


def ranks_in_class(label: np.ndarray) -> np.ndarray:
    """For rows that each order the same labels, how many of its class come before each."""
    grouped = np.sort(label[0])
    ranks = np.empty(label.shape, dtype=int)
    within = np.arange(len(grouped)) - grouped.searchsorted(grouped)
    np.put_along_axis(ranks, label.argsort(axis=1, kind="stable"), within[None], axis=1)
    return ranks


def cost(whole: np.ndarray, left: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """The bits that it takes to describe a cut, from the class counts on its sides."""
    classes = np.count_nonzero(whole, axis=1)
    sides = sum(np.count_nonzero(side, axis=1) * entropy(side) for side in (left, whole - left))
    return np.log2(choices) + np.log2(3.0**classes - 2) - classes * entropy(whole) + sides
