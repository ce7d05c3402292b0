"""Scores of a table of predictions, with `speaker`, `gender`, `label` and `predicted`."""

from typing import Any

import numpy as np
import pandas as pd

RESAMPLES = 2000
CALIBRATION_BINS = 10


def recalls(rows: pd.DataFrame) -> pd.Series:
    return (rows["label"] == rows["predicted"]).groupby(rows["label"]).mean()


def uar(rows: pd.DataFrame) -> float:
    """Unweighted average recall, over the classes that the rows hold."""
    return float(recalls(rows).mean())


def uar_by(rows: pd.DataFrame, column: str) -> dict[str, float]:
    return {str(value): uar(part) for value, part in rows.groupby(column) if value != ""}


def confusion(rows: pd.DataFrame, classes: list[str]) -> pd.DataFrame:
    """Counts, with a row for each true class."""
    counts = pd.crosstab(rows["label"], rows["predicted"])
    return counts.reindex(index=classes, columns=classes, fill_value=0)


def macro_f1(rows: pd.DataFrame) -> float:
    """As scikit-learn's, whose import would add half a second to every stage that scores."""
    counts = confusion(rows, sorted({*rows["label"], *rows["predicted"]})).to_numpy()
    return float(np.mean(2 * counts.diagonal() / (counts.sum(axis=0) + counts.sum(axis=1))))


def resampled_uar(rows: pd.DataFrame) -> np.ndarray:
    """The UAR of many draws of speakers, or of clips where the speakers are unknown.

    The draws depend on the speakers alone, so two models' results on the same clips are paired.
    """
    units = rows["speaker"].where(rows["speaker"] != "", rows["clip"])
    right = (rows["label"] == rows["predicted"]).groupby([units, rows["label"]])
    hits, clips = (part.unstack(fill_value=0).to_numpy() for part in (right.sum(), right.size()))
    random, chances = np.random.default_rng(0), np.full(len(hits), 1 / len(hits))
    draws = (random.multinomial(len(hits), chances) for _ in range(RESAMPLES))
    with np.errstate(invalid="ignore"):
        return np.array([np.nanmean((draw @ hits) / (draw @ clips)) for draw in draws])


def calibration_error(rows: pd.DataFrame) -> float:
    """The expected gap between confidence and accuracy, over bins of equal width."""
    confidence = rows.filter(regex="^p_").max(axis=1)
    gap = confidence - (rows["label"] == rows["predicted"])
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(gap.groupby(bins).sum().abs().sum() / len(rows))


def summarise(rows: pd.DataFrame) -> dict[str, Any]:
    low, high = np.quantile(resampled_uar(rows), [0.025, 0.975])
    shares = {"coverage": "covered", "set_size": "set_size", "unfamiliar": "unfamiliar"}
    return {
        "uar": uar(rows),
        "uar_low": float(low),
        "uar_high": float(high),
        "accuracy": float((rows["label"] == rows["predicted"]).mean()),
        "macro_f1": macro_f1(rows),
        "calibration_error": calibration_error(rows),
        **{name: float(rows[column].mean()) for name, column in shares.items() if column in rows},
        "recall": recalls(rows).to_dict(),
        "uar_by_gender": uar_by(rows, "gender"),
    }
