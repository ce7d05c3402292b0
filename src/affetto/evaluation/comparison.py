"""Paired comparison of two models on the same clips: over speakers, and the gate's sign test."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from affetto.errors import UserError, some
from affetto.evaluation.measures import Measure
from affetto.evaluation.results import Result

# The candidate's rows, with the champion's `old_label` and `old_predicted` beside its own.
Pairs: TypeAlias = pd.DataFrame

DRAWS = 20_000
ROUNDING = 1e-9
LEVEL = 0.05
# A few speakers may agree by luck. Their variance counts as at least this share of the clips' own.
LEAST_VARIANCE = 0.25


@dataclass(frozen=True, repr=False)
class Comparison:
    """The score of `a` less that of `b`, with its 95% interval and a two-sided p-value.

    The four figures are None if the results are not comparable, and `reasons` then says why.
    """

    a: Result
    b: Result
    measure: str
    reasons: list[str]
    notes: list[str]
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    units: int = 0  # how many were paired
    unit: str = "speakers"  # or clips, where there are not two named speakers

    @property
    def comparable(self) -> bool:
        return not self.reasons

    def to_dict(self) -> dict[str, Any]:
        sides = {}
        for side, result in (("a", self.a), ("b", self.b)):
            measure = result.provenance.task.measure.name
            sides[side] = {
                "experiment": result.name,
                measure: result.metrics[measure],
                "clips": len(result.predictions),
                "caveats": result.provenance.caveats,
            }
        return vars(self) | sides | {"comparable": self.comparable}

    def __repr__(self) -> str:
        names = f"{self.a.name} less {self.b.name}"
        if self.difference is None:
            return f"{names}: not comparable. {' '.join(self.reasons)}"
        figures = f"{self.difference:+.3f} ({self.low:+.3f} to {self.high:+.3f})"
        test = f"p = {self.p_value:.2g}, over {self.units:,} {self.unit}"
        return " ".join([f"{names}: {self.measure.upper()} {figures}, {test}.", *self.notes])


def compare(a: Result, b: Result) -> Comparison:
    """Whether two results differ by more than the choice of speakers can explain.

    Args:
        a: From `cross_validate` or `evaluate`.
        b: Another, on the same clips.

    Returns:
        A comparison. `difference` is the UAR, or the CCC, of `a` less that of `b`, with its 95%
        interval from `low` to `high`. `p_value` is under 0.05 just where that excludes zero.
        All four are None unless it is `comparable`, and `reasons` then says why.
    """
    if not (isinstance(a, Result) and isinstance(b, Result)):
        raise UserError("Give two results, from `affetto.cross_validate` or `affetto.evaluate`.")
    ours, theirs = a.provenance.task, b.provenance.task
    measure = ours.measure
    if ours.target != theirs.target:
        reason = f"Their targets differ: {a.name} {ours.does}, and {b.name} {theirs.does}."
        return Comparison(a, b, measure.name, [reason], [])
    pairs = pair(a.predictions, b.predictions)
    if reasons := list(_obstacles(a, b, pairs)):
        return Comparison(a, b, measure.name, reasons, [])
    units, named = paired_units(pairs)
    figures = paired_difference(measure, pairs, units)
    notes, unit = list(_notes(a, b, named)), "speakers" if named else "clips"
    return Comparison(a, b, measure.name, [], notes, *figures, units.nunique(), unit)


def paired_units(pairs: Pairs) -> tuple[pd.Series, bool]:
    """Each clip's speaker, and whether two or more are named. If not, each clip stands alone."""
    speakers = pairs["speaker"]
    named = speakers[speakers != ""].nunique() > 1
    return speakers.where(named & (speakers != ""), "clip " + pairs["audio"]), named


def paired_difference(
    measure: Measure, pairs: Pairs, units: pd.Series
) -> tuple[float, float, float, float]:
    """The difference, the ends of its interval, and the p-value.

    This is a t-test with a jackknife over the units, whose clips may be correlated in any way.
    A bootstrap's percentiles would find too many differences among few speakers.
    """
    from scipy.special import stdtr, stdtrit

    terms = np.hstack([measure.terms(pairs), measure.terms(champion_side(pairs))])
    total = terms.sum(axis=0, keepdims=True)

    def gains(sums: np.ndarray) -> np.ndarray:
        return np.subtract(*map(measure.of_sums, np.hsplit(sums, 2)))

    def jackknife(parts: np.ndarray) -> float:
        return float(np.sum((gains(total - parts) - gains(total)) ** 2))

    unit = pd.factorize(units)[0]
    by_unit = np.transpose([np.bincount(unit, column) for column in terms.T])
    bias, freedom = _satterthwaite(np.bincount(unit, measure.weights(pairs)))
    error = np.sqrt(max(jackknife(by_unit) / bias, LEAST_VARIANCE * jackknife(terms)))
    difference = float(gains(total)[0])
    t = abs(difference) / max(error, ROUNDING)
    reach = stdtrit(freedom, 1 - LEVEL / 2) * error
    low, high = np.clip([difference - reach, difference + reach], -measure.span, measure.span)
    return difference, float(low), float(high), float(2 * stdtr(freedom, -t))


def _satterthwaite(weights: np.ndarray) -> tuple[float, float]:
    """The factor by which the jackknife overstates a weighted mean's variance, and its freedom.

    Equal weights give the usual n / (n - 1) and n - 1. Where a few speakers outweigh the rest, the
    variance rests on those few, and has fewer degrees of freedom.
    """
    shares = weights / weights.sum()
    scales = (shares / (1 - shares)) ** 2  # of each squared residual, in the variance
    # The covariance of residuals s and t is offsets[s] + offsets[t], plus 1 if they are the same.
    offsets = shares @ shares / 2 - shares
    mean = scales @ (1 + 2 * offsets)
    between = 2 * scales.sum() * (scales @ offsets**2) + 2 * (scales @ offsets) ** 2
    freedom = mean**2 / (between + scales**2 @ (1 + 4 * offsets))
    return float(mean / (shares @ shares)), float(freedom)


def _obstacles(a: Result, b: Result, pairs: Pairs) -> Iterator[str]:
    for result in (a, b):
        if result.provenance.leaky:
            yield f"{result.name} has a leaky protocol, {result.provenance.protocol}."
    sizes = len(a.predictions), len(b.predictions)
    if len(pairs) < max(sizes):
        yield (
            f"They were tested on other clips: {a.name} on {sizes[0]:,} and {b.name} on "
            f"{sizes[1]:,}, with {len(pairs):,} in common."
        )
    elif pairs["audio"].nunique() < 2:
        yield "They were tested on a single clip."
    elif _partition(a, "speaker") != _partition(b, "speaker"):
        yield "They do not agree on which clips are by one speaker."
    if changed := int((pairs["label"] != pairs["old_label"]).sum()):
        yield f"They have other labels for {changed:,} of the clips that both were tested on."
    if _is_evaluation(a) or _is_evaluation(b):
        for result in (a, b):
            if not (_is_evaluation(result) or result.provenance.unseen_speakers):
                yield f"Only {result.name} was scored on speakers that it trained on."
        return
    if (ours := a.provenance.full_protocol) != (theirs := b.provenance.full_protocol):
        yield f"Their protocols differ: {ours} and {theirs}."
    yield from _other_classes(a, b)


def _notes(a: Result, b: Result, named: bool) -> Iterator[str]:
    yield from _other_classes(a, b)
    for result in (a, b):
        if "seeds" in result.metrics:
            yield f"{result.name} has several seeds, and is compared by its first."
    if not named:
        yield "Clips are paired, for lack of named speakers, so this holds for these voices alone."
    if _is_evaluation(a) or _is_evaluation(b):
        return
    if _partition(a, "fold") != _partition(b, "fold"):
        yield "Their folds differ, so the difference includes that of their training sets."
    if a.provenance.protocol == "corpora":
        yield "This holds for new speakers of these corpora. Another corpus may differ by more."


def _other_classes(a: Result, b: Result) -> Iterator[str]:
    for one, other in ((a, b), (b, a)):
        if own := [name for name in one.provenance.classes if name not in other.provenance.classes]:
            yield f"Their classes differ: only {one.name} has {some(own)}."


def _is_evaluation(result: Result) -> bool:
    """Whether one finished model scored all the clips, so that its own folds played no part."""
    return bool((result.predictions["fold"] == 0).all())


def _partition(result: Result, column: str) -> set[frozenset[str]]:
    return {frozenset(own) for _, own in result.predictions.groupby(column)["audio"]}


def pair(new: pd.DataFrame, old: pd.DataFrame, keys: tuple[str, ...] = ("audio",)) -> Pairs:
    """One row for each clip that both were tested on, whatever its label."""
    on = list(keys)
    # A sound may be there twice under two labels, so equal labels are paired first.
    same, new, old = _join(new, old, [*on, "label"])
    changed, _, _ = _join(new, old, on)
    return pd.concat([same, changed], ignore_index=True)


def _join(
    new: pd.DataFrame, old: pd.DataFrame, keys: list[str]
) -> tuple[Pairs, pd.DataFrame, pd.DataFrame]:
    """The rows that match one to one, and those of each side that are left."""
    ours, theirs = (
        pd.MultiIndex.from_frame(rows[keys].assign(repeat=rows.groupby(keys).cumcount()))
        for rows in (new, old)
    )
    found = ours.isin(theirs)
    rival = old.iloc[theirs.get_indexer(ours[found])]
    pairs = new[found].assign(
        old_label=rival["label"].to_numpy(), old_predicted=rival["predicted"].to_numpy()
    )
    return pairs, new[~found], old[~theirs.isin(ours)]


def champion_side(pairs: Pairs) -> pd.DataFrame:
    """The champion's answers, to be scored by the same labels as the candidate's."""
    return pairs.assign(predicted=pairs["old_predicted"])


def outcomes(pairs: Pairs) -> pd.Series:
    """1 where only the candidate is right, -1 where only the champion is, and otherwise 0."""
    new, old = (pairs[column] == pairs["label"] for column in ("predicted", "old_predicted"))
    return new.astype(int) - old.astype(int)


def p_value(signs: pd.Series, classes: pd.Series | None = None) -> float:
    """A one-sided sign test: how often tossed coins would lean to 1 as far as these signs do.

    With `classes`, each class weighs the same, as it does in the UAR.
    """
    groups = np.zeros(len(signs)) if classes is None else classes
    weights = 1 / signs.groupby(groups).size().to_numpy()
    tosses = signs.abs().groupby(groups).sum().to_numpy()
    heads = np.random.default_rng(0).binomial(tosses, 0.5, (DRAWS, len(tosses)))
    seen = signs.groupby(groups).sum().to_numpy() @ weights
    return float(np.mean((2 * heads - tosses) @ weights >= seen - ROUNDING))
