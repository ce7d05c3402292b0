"""Hall's (1999) correlation-based feature selection, as Weka does it by default."""

from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from affetto.models.discretisation import MDLDiscretizer, Supervised, bits

LEAST_GAIN = 1e-5  # in merit, for a subset to count as better
NEGLIGIBLE = 1e-6  # an entropy or a correlation that Weka takes for zero


class CFSSelector(SelectorMixin, Supervised):
    """Keep columns that tell much about the class and little about one another.

    A forward best-first search stops after `patience` steps without gain. With
    `locally_predictive`, a column then joins if it is closer to the class than to any that is kept.
    Correlations are taken on MDL bins, or on the values themselves if they are `discrete`.

    >>> rows = [[value, value, value % 2] for value in range(10)]
    >>> CFSSelector(locally_predictive=False).fit(rows, list("aaaaabbbbb")).get_support()
    array([ True, False, False])
    """

    def __init__(
        self, locally_predictive: bool = True, patience: int = 5, discrete: bool = False
    ) -> None:
        self.locally_predictive = locally_predictive
        self.patience = patience
        self.discrete = discrete

    def fit(self, X: ArrayLike, y: Any) -> Self:
        rows, labels = self._checked(X, y)
        if self.patience < 1:
            raise ValueError(f"patience must be at least 1, not {self.patience}.")
        if not self.discrete:
            bins = MDLDiscretizer(better_encoding=True).set_output(transform="default")
            rows = bins.fit_transform(rows, labels)
        correlations = Correlations(rows, labels)
        chosen, self.merit_ = best_first(correlations, self.patience)
        if self.locally_predictive:
            chosen = with_locally_predictive(correlations, chosen)
        self.support_ = np.isin(np.arange(rows.shape[1]), chosen)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_


class Correlations:
    """Symmetric uncertainties of discrete columns, each row worked out when first asked for.

    A bin is a set of bits, one for each clip, so a joint count is an AND and a count of bits.
    """

    def __init__(self, rows: np.ndarray, labels: np.ndarray) -> None:
        columns = np.vstack([rows.T, labels])
        ordered = np.sort(columns, axis=1)
        owner, place = np.nonzero(np.diff(ordered, axis=1, prepend=-np.inf))
        members = np.packbits(columns[owner] == ordered[owner, place, None], axis=1)
        words = np.ascontiguousarray(np.pad(members, [(0, 0), (0, -members.shape[1] % 8)]))
        self.members = np.ascontiguousarray(words.view(np.uint64).T)
        self.bounds = owner.searchsorted(np.arange(len(columns) + 1))
        self.bits = bits(np.arange(len(rows) + 1))
        self.entropies = self.joint_entropies(np.full((len(self.members), 1), ~np.uint64(0)))
        self.with_class = self.uncertainties(len(columns) - 1, unrelated=0)
        # Weka's rule. It keeps out columns of one bin, which would seem to repeat no other.
        self.with_column = cache(lambda column: self.uncertainties(column, unrelated=1))

    def joint_entropies(self, bins: np.ndarray) -> np.ndarray:
        terms = sum(
            self.bits[np.bitwise_count(self.members & one[:, None]).sum(axis=0, dtype=np.int32)]
            for one in bins.T
        )
        return (self.bits[-1] - np.add.reduceat(terms, self.bounds[:-1])) / (len(self.bits) - 1)

    def uncertainties(self, column: int, unrelated: float) -> np.ndarray:
        joint = self.joint_entropies(self.members[:, self.bounds[column] : self.bounds[column + 1]])
        apart = self.entropies + self.entropies[column]
        shared = 2 * (apart - joint) / np.maximum(apart, NEGLIGIBLE)
        # Weka keeps single precision, which decides its ties.
        return np.where(shared < NEGLIGIBLE, unrelated, shared)[:-1].astype(np.float32)


def best_first(correlations: Correlations, patience: int) -> tuple[list[int], float]:
    """The subset of most merit that the search finds, and that merit."""
    relevance = correlations.with_class.astype(float)
    # A subset, and what is known of the subset before its last column: the sum of correlations
    # within it, and with each other column.
    queue: list[tuple[float, list[int], float, np.ndarray]] = [(0, [], 0, np.zeros(len(relevance)))]
    best, best_merit, stale = queue[0][1], 0.0, 0
    while queue and stale < patience:
        _, subset, within, overlap = queue.pop(0)
        if subset:
            within += overlap[subset[-1]]
            overlap = overlap + correlations.with_column(subset[-1])
        merits = relevance[subset].sum() + relevance
        merits /= np.sqrt(len(subset) + 1 + 2 * (within + overlap))
        merits[subset] = -1

        stale += 1
        for column in np.flatnonzero(merits - best_merit > LEAST_GAIN).tolist():
            if merits[column] - best_merit > LEAST_GAIN:
                best, best_merit, stale = [*subset, column], float(merits[column]), 0
        bar = np.sort(merits)[-patience:][0]
        leading = np.flatnonzero(merits >= max(bar, 0)).tolist()
        queue += [(merits[column], [*subset, column], within, overlap) for column in leading]
        queue = sorted(queue, key=lambda entry: -entry[0])[:patience]
    return best, best_merit


def with_locally_predictive(correlations: Correlations, subset: list[int]) -> list[int]:
    relevance, chosen = correlations.with_class, list(subset)
    closest = np.zeros_like(relevance)
    for column in subset:
        closest = np.maximum(closest, correlations.with_column(column))
    for column in np.argsort(-relevance, kind="stable").tolist():
        if closest[column] <= relevance[column] and column not in subset:
            chosen.append(column)
            closest = np.maximum(closest, correlations.with_column(column))
    return chosen
