"""One experiment under several seeds. The first gives the models, and all give the spread."""

from collections.abc import Mapping
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from affetto.evaluation.measures import Measure


def spread(predictions: Mapping[int, pd.DataFrame], measure: Measure) -> dict[str, Any]:
    """Of the seeds' scores. `identical` says that the seed changed no answer."""
    scores = {str(seed): measure.of(table) for seed, table in predictions.items()}
    first, *others = (table["predicted"] for table in predictions.values())
    return {
        "mean": fmean(scores.values()),
        "sd": stdev(scores.values()),
        "scores": scores,
        "identical": all(map(first.equals, others)),
    }
