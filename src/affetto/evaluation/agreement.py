"""How well raters agree with each other, and the model with them, on the same footing.

A label that was made from the raters' own answers would flatter them, so each rater is set against
the others only. The model is then set against just those.
"""

import numpy as np

from affetto.evaluation.measures import CCC, moments
from affetto.evaluation.metrics import Scores


def vote_agreement(counts: np.ndarray, predicted: np.ndarray) -> Scores:
    """`counts` are clips by classes. Each clip with two votes or more weighs the same."""
    several = counts.sum(axis=1) > 1
    counts, predicted = counts[several], predicted[several]
    if not len(counts):
        return {}
    votes, totals = counts.sum(axis=1), counts.sum(axis=0)
    pairs = (counts * (counts - 1)).sum(axis=1) / (votes * (votes - 1))
    by_chance = totals @ (totals - 1) / (votes.sum() * (votes.sum() - 1))
    observed = np.average(pairs, weights=votes)
    return {
        "agreement": float(pairs.mean()),
        "model": float(np.mean(counts[np.arange(len(counts)), predicted] / votes)),
        "alpha": float((observed - by_chance) / (1 - by_chance)) if by_chance < 1 else 1.0,
        "clips": len(counts),
    }


def rating_agreement(ratings: np.ndarray, predicted: np.ndarray) -> Scores:
    """`ratings` are clips by raters, with NaN where a rater gave none."""
    several = np.isfinite(ratings).sum(axis=1) > 1
    ratings, predicted = ratings[several], predicted[several]
    if len(ratings) < 2:
        return {}
    given = np.isfinite(ratings)
    clip, own, count = np.nonzero(given)[0], ratings[given], given.sum(axis=1)
    others = (np.nansum(ratings, axis=1)[clip] - own) / (count[clip] - 1)
    within = count @ np.nanvar(ratings, axis=1, ddof=1) / count.sum()

    def ccc(values: np.ndarray) -> float:
        return float(CCC.of_sums(moments(others, values).sum(axis=0, keepdims=True))[0])

    return {
        "agreement": ccc(own),
        "model": ccc(predicted[clip]),
        "alpha": float(1 - within / own.var(ddof=1)) if np.ptp(own) else 1.0,
        "clips": len(ratings),
    }
