"""The score that leads each task: UAR for classes, and Lin's concordance (CCC) for ratings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Measure:
    """A score that follows from sums over clips, as a mean recall or a correlation does."""

    name: str  # among a result's metrics
    terms: Callable[[pd.DataFrame], np.ndarray]  # of predictions: a row of terms for each clip
    of_sums: Callable[[np.ndarray], np.ndarray]  # a score for each row of summed terms
    span: float  # from the worst score to the best
    weights: Callable[[pd.DataFrame], np.ndarray] = lambda rows: np.ones(len(rows))  # of clips
    percent: bool = False  # whether it is written so
    others: tuple[tuple[str, str], ...] = ()  # the metrics that stand beside it, with their titles

    @property
    def title(self) -> str:
        return self.name.upper()

    @property
    def unit(self) -> str:
        return "%" * self.percent

    @property
    def change_unit(self) -> str:
        return " points" * self.percent

    def of(self, rows: pd.DataFrame) -> float:
        return float(self.of_sums(self.terms(rows).sum(axis=0, keepdims=True))[0])

    def text(self, score: float | None) -> str:
        if score is None:
            return "\N{EN DASH}"
        return f"{100 * score:.1f}" if self.percent else f"{round(score, 3) + 0:.3f}"

    def change(self, by: float) -> str:
        # Adding zero turns -0.0 into 0.0.
        return f"{round(100 * by, 1) + 0:+.1f}" if self.percent else f"{round(by, 3) + 0:+.3f}"


def _uar_terms(rows: pd.DataFrame) -> np.ndarray:
    classes = pd.get_dummies(rows["label"], dtype=float).to_numpy()
    return np.hstack([classes * (rows["label"] == rows["predicted"]).to_numpy()[:, None], classes])


def _uar_of_sums(sums: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nanmean(np.divide(*np.hsplit(sums, 2)), axis=1)


def _uar_weights(rows: pd.DataFrame) -> np.ndarray:
    classes = pd.factorize(rows["label"])[0]
    return 1 / np.bincount(classes)[classes]


UAR = Measure(
    "uar",
    _uar_terms,
    _uar_of_sums,
    1,
    _uar_weights,
    percent=True,
    others=(("accuracy", "Accuracy"), ("macro_f1", "Macro F1")),
)


def moments(ratings: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A row for each clip, from whose sums the CCC follows."""
    x, y = ratings - ratings.mean(), values - ratings.mean()  # large ratings keep their digits
    return np.stack([np.ones(len(x)), x, y, x * x, y * y, x * y], axis=1)


def _ccc_terms(rows: pd.DataFrame) -> np.ndarray:
    return moments(*(rows[column].to_numpy(float) for column in ("label", "predicted")))


def _ccc_of_sums(sums: np.ndarray) -> np.ndarray:
    """Zero where neither side varies, since nothing then shows a concordance."""
    x, y, xx, yy, xy = (sums[:, 1:] / sums[:, :1].clip(min=1)).T
    spread = xx + yy - 2 * x * y
    varies = spread > 1e-12 * (xx + yy)
    return np.divide(2 * (xy - x * y), spread, out=np.zeros(len(sums)), where=varies)


CCC = Measure(
    "ccc", _ccc_terms, _ccc_of_sums, 2, others=(("pearson", "Pearson's r"), ("rmse", "RMSE"))
)


def measure_of(scores: Mapping[str, Any]) -> Measure:
    """The one that leads these metrics."""
    return CCC if CCC.name in scores else UAR
