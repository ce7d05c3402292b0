"""Scores of a table of predictions, with `speaker`, `gender`, `label` and `predicted`."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from affetto.data.manifest import Manifest
from affetto.data.selection import check_column
from affetto.errors import UserError

Scores = dict[str, Any]

RESAMPLES = 2000
ENOUGH_SPEAKERS = 8
Z_95 = 1.96
CALIBRATION_BINS = 10
MANY_CLIPS = 5000  # from which the bootstrap draws kinds of clips, and not each clip

FEW_NUMBERS = 10  # a column with more is scored in bins
QUANTILE_BINS = 4
MOST_VALUES = 1000
NAMES = ("clip", "corpus", "speaker", "sentence", "emotion")  # no quantities, even in digits
OWN_COLUMNS = ("fold", "label", "predicted", "set_size", "covered", "unfamiliar")
INTERVAL = ["predicted_low", "predicted_high"]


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


def _tallies(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Right answers and clips by class, for each unit that is drawn, and each speaker's size."""
    speakers = rows["speaker"].where(rows["speaker"] != "", rows["clip"])
    units = [speakers, rows["clip"]] if speakers.nunique() < ENOUGH_SPEAKERS else [speakers]
    right = (rows["label"] == rows["predicted"]).groupby([*units, rows["label"]])
    hits, clips = (part.unstack(fill_value=0).to_numpy() for part in (right.sum(), right.size()))
    return hits, clips, rows["clip"].groupby(speakers).nunique().to_numpy()


def resampled_uar(rows: pd.DataFrame) -> np.ndarray:
    """The UAR of many bootstrap draws of speakers, or of clips where the speakers are unknown.

    A few speakers can be drawn in too few ways, so each one's clips are then drawn as well.
    The draws depend on the speakers and clips alone, so two models' results on them are paired.
    """
    hits, clips, sizes = _tallies(rows)
    few = len(sizes) < ENOUGH_SPEAKERS
    rng = np.random.default_rng(0)

    def counts(draws: int, size: int) -> np.ndarray:
        return rng.multinomial(draws, np.full(size, 1 / size))

    def draw() -> np.ndarray:
        times = counts(len(sizes), len(sizes))
        return np.concatenate(list(map(counts, times * sizes, sizes))) if few else times

    draws = (draw() for _ in range(RESAMPLES))
    with np.errstate(invalid="ignore"):
        return np.array([np.nanmean((times @ hits) / (times @ clips)) for times in draws])


def _unpaired_uar(rows: pd.DataFrame) -> np.ndarray:
    """The same bootstrap, at a cost that does not grow with the clips: equal units are one kind."""
    hits, clips, sizes = _tallies(rows)
    units, count, rng = np.hstack([hits, clips]), len(sizes), np.random.default_rng(0)

    def totals(draws: np.ndarray, own: np.ndarray) -> np.ndarray:
        kinds, times = np.unique(own, axis=0, return_counts=True)
        return rng.multinomial(draws, times / len(own)) @ kinds.astype(float)

    if count < ENOUGH_SPEAKERS:
        draws = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES) * sizes
        drawn = np.sum(list(map(totals, draws.T, np.split(units, sizes.cumsum()[:-1]))), axis=0)
    else:
        drawn = totals(np.full(RESAMPLES, count), units)
    with np.errstate(invalid="ignore"):
        return np.nanmean(np.divide(*np.hsplit(drawn, 2)), axis=1)


def uar_interval(rows: pd.DataFrame, quick: bool = False) -> tuple[float, float]:
    """The bootstrap's 95% interval, widened to Wilson's where that reaches further.

    Draws cannot show a mistake that the sample lacks: a few clips, all right, give 100% each time.
    """
    resample = _unpaired_uar if quick or len(rows) >= MANY_CLIPS else resampled_uar
    low, high = np.quantile(resample(rows), [0.025, 0.975])
    sizes, score = rows.groupby("label")["clip"].nunique(), uar(rows)
    effective_clips = len(sizes) ** 2 / (1 / sizes).sum()
    prior = Z_95**2 / effective_clips
    centre = (score + prior / 2) / (1 + prior)
    reach = np.sqrt(prior * score * (1 - score) + prior**2 / 4) / (1 + prior)
    return float(max(0, min(low, centre - reach))), float(min(1, max(high, centre + reach)))


def accuracy(rows: pd.DataFrame) -> float:
    return float((rows["label"] == rows["predicted"]).mean())


def top_probability(rows: pd.DataFrame) -> pd.Series:
    return rows.filter(regex="^p_").max(axis=1)


def calibration_error(rows: pd.DataFrame) -> float:
    """The expected gap between confidence and accuracy, over bins of equal width."""
    confidence = top_probability(rows)
    gap = confidence - (rows["label"] == rows["predicted"])
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(gap.groupby(bins).sum().abs().sum() / len(rows))


def stored_as(column: str) -> str:
    """A user's column's name among predictions, where it must not pass for one of theirs."""
    own = column in (*OWN_COLUMNS, *INTERVAL) or column.startswith(("p_", "by_"))
    return f"by_{column}" if own else column


def check_by(clips: Manifest, by: Iterable[str], name: str) -> None:
    for column in by:
        check_column(clips, column, name)
        if (count := len(_groups(clips[column], column).categories)) > MOST_VALUES:
            raise UserError(
                f"The column {column} of {name} has {count:,} values, which is too many to give "
                "a score for each. Choose another for `by`."
            )


def with_columns(
    predictions: pd.DataFrame, clips: Manifest, by: Iterable[str] = ()
) -> pd.DataFrame:
    """The predictions with these columns of their clips, and with `corpus` if there are several."""
    own = clips.set_index("clip", drop=False).loc[predictions["clip"]].set_axis(predictions.index)
    check_by(own, by := list(by), " + ".join(corpora := clips["corpus"].unique()))
    columns = [*by, *["corpus"] * (len(corpora) > 1)]
    return predictions.assign(**{stored_as(column): own[column] for column in columns})


def class_scores(rows: pd.DataFrame) -> Scores:
    """The few that are given for each value of a column."""
    low, high = uar_interval(rows, quick=True)
    return {
        "uar": uar(rows),
        "uar_low": low,
        "uar_high": high,
        "accuracy": accuracy(rows),
        "clips": len(rows),
        "recall": recalls(rows).to_dict(),
    }


def scores_by(
    rows: pd.DataFrame, column: str, score: Callable[[pd.DataFrame], Scores] = class_scores
) -> dict[str, Scores]:
    """Scores for each value of a column that `with_columns` joined. Empty cells are left out."""
    parts = rows.groupby(_groups(rows[stored_as(column)], column), observed=True)
    return {str(value): score(own) for value, own in parts}


def breakdowns(
    rows: pd.DataFrame, by: Iterable[str], score: Callable[[pd.DataFrame], Scores]
) -> dict[str, dict[str, Scores]]:
    """By each of these columns, and by corpus if there are several."""
    pooled = "corpus" in rows and rows["corpus"].nunique() > 1
    names = dict.fromkeys([*["corpus"] * pooled, *by])
    return {name: scores_by(rows, name, score) for name in names}


def _groups(cells: pd.Series, column: str) -> pd.Categorical:
    """The cells in order. Many numbers go into quantile bins, named by their least and greatest."""
    text = cells.astype(str).where(cells.notna(), "")
    numbers = pd.to_numeric(text, errors="coerce").replace([-np.inf, np.inf], np.nan)
    words = set(text[numbers.isna()].unique()) - {""}  # such as "unknown", among ages
    if column not in NAMES and numbers.nunique() > max(FEW_NUMBERS, len(words)):
        edges = numbers.quantile(np.arange(1, QUANTILE_BINS) / QUANTILE_BINS, "lower")
        bins = pd.Series(np.searchsorted(edges, numbers), numbers.index).where(numbers.notna())
        ends = numbers.groupby(bins).agg(["min", "max"]).map(_number)
        names = ends["min"].where(ends["min"] == ends["max"], ends["min"] + " to " + ends["max"])
        text, order = bins.map(names).fillna(text), [*names, *sorted(words)]
    else:
        order = [*text[numbers.notna()].iloc[numbers.dropna().argsort()].unique(), *sorted(words)]
    return pd.Categorical(text.where(text != ""), list(dict.fromkeys(order)))


def _number(value: float) -> str:
    """A whole one keeps all its digits, or the bins of timestamps would have one name."""
    return f"{value:.0f}" if float(value).is_integer() else f"{value:.10g}"


def _breakdowns(rows: pd.DataFrame, by: Iterable[str]) -> dict[str, Any]:
    scores = breakdowns(rows, by, class_scores)
    pooled = len(scores.get("corpus", ())) > 1
    # A corpus of one class has a recall, which a model that always gave that answer would top.
    uars = (
        [own["uar"] for own in scores["corpus"].values() if len(own["recall"]) > 1]
        if pooled
        else []
    )
    mean = {"uar_mean_of_corpora": float(np.mean(uars))} if uars else {}
    return mean | ({"by": scores} if scores else {})


def compute_metrics(rows: pd.DataFrame, by: Iterable[str] = ()) -> dict[str, Any]:
    """All scores. Those `by` columns, and by corpus, need the rows from `with_columns`."""
    low, high = uar_interval(rows)
    shares = {"coverage": "covered", "set_size": "set_size", "unfamiliar": "unfamiliar"}
    return {
        "uar": uar(rows),
        "uar_low": low,
        "uar_high": high,
        "accuracy": accuracy(rows),
        "macro_f1": macro_f1(rows),
        "confidence": float(top_probability(rows).mean()),
        "calibration_error": calibration_error(rows),
        **{name: float(rows[column].mean()) for name, column in shares.items() if column in rows},
        "recall": recalls(rows).to_dict(),
        "uar_by_gender": uar_by(rows, "gender"),
        **_breakdowns(rows, by),
    }
