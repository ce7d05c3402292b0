"""Scores of a table of predictions whose `label` and `predicted` are ratings."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from affetto.evaluation.measures import CCC
from affetto.evaluation.metrics import INTERVAL, Scores, breakdowns

EDGE = 1 - 1e-9  # Fisher's z is infinite at a perfect concordance


def ccc_interval(rows: pd.DataFrame) -> tuple[float, float]:
    """The 95% interval over speakers: Student's t, with a jackknife of Fisher's z.

    A bootstrap's percentiles are too narrow among few speakers. Those may also agree by luck, so
    the interval is never narrower than that over the clips.
    """
    from scipy.special import stdtrit

    terms = CCC.terms(rows)
    total = terms.sum(axis=0, keepdims=True)
    if len(rows) < 4:
        return -1.0, 1.0

    def z(sums: np.ndarray) -> np.ndarray:
        return np.arctanh(CCC.of_sums(sums).clip(-EDGE, EDGE))

    def reach(parts: np.ndarray) -> float:
        freedom = len(parts) - 1
        return stdtrit(freedom, 0.975) * np.sqrt(freedom * z(total - parts).var()) if freedom else 0

    speakers = rows["speaker"].where(rows["speaker"] != "", "clip " + rows["clip"]).to_numpy()
    widest = max(reach(pd.DataFrame(terms).groupby(speakers).sum().to_numpy()), reach(terms))
    low, high = np.tanh(z(total) + np.array([-widest, widest]))
    return float(low), float(high)


def ccc_by(rows: pd.DataFrame, column: str) -> dict[str, float]:
    return {str(value): CCC.of(part) for value, part in rows.groupby(column) if value != ""}


def rating_scores(rows: pd.DataFrame) -> Scores:
    """The few that are given for each value of a column."""
    ratings, values = rows["label"].to_numpy(float), rows["predicted"].to_numpy(float)
    low, high = ccc_interval(rows)
    varies = np.ptp(ratings) > 0 and np.ptp(values) > 0
    return {
        "ccc": CCC.of(rows),
        "ccc_low": low,
        "ccc_high": high,
        "pearson": float(np.corrcoef(ratings, values)[0, 1]) if varies else 0.0,
        "rmse": float(np.sqrt(np.mean((values - ratings) ** 2))),
        "mae": float(np.mean(np.abs(values - ratings))),
        "bias": float(np.mean(values - ratings)),
        "clips": len(rows),
    }


def rating_metrics(rows: pd.DataFrame, by: Iterable[str] = ()) -> Scores:
    """All scores. Those `by` columns, and by corpus, need the rows from `with_columns`."""
    scores = rating_scores(rows)
    if "covered" in rows:
        low, high = (rows[column] for column in INTERVAL)
        scores["coverage"] = float(rows["covered"].mean())
        scores["interval_width"] = float((high - low).mean())
    if "unfamiliar" in rows:
        scores["unfamiliar"] = float(rows["unfamiliar"].mean())
    scores["ccc_by_gender"] = ccc_by(rows, "gender")
    if len(corpora := (parts := breakdowns(rows, by, rating_scores)).get("corpus", {})) > 1:
        scores["ccc_mean_of_corpora"] = float(np.mean([own["ccc"] for own in corpora.values()]))
    return scores | ({"by": parts} if parts else {})
