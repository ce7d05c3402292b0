"""The table of predictions: a row for each tested clip."""

import numpy as np
import pandas as pd

from affetto.corpora.manifest import Manifest
from affetto.evaluation.fitted import Fitted, Outputs


def predictions(
    rows: Manifest, fold: int, fitted: Fitted, outputs: Outputs, classes: list[str]
) -> pd.DataFrame:
    probabilities = fitted.probabilities(outputs)
    table = rows[["clip", "speaker"]].assign(
        fold=fold, label=rows["label"], predicted=np.array(classes)[probabilities.argmax(axis=1)]
    )
    table[[f"p_{name}" for name in classes]] = probabilities.round(6)
    table[["gender", "audio"]] = rows[["gender", "audio"]]
    if not np.isnan(fitted.least_likely):
        likely = fitted.likely(probabilities)
        table["set_size"] = likely.sum(axis=1)
        table["covered"] = likely[np.arange(len(rows)), rows["label"].map(classes.index)]
    if (flags := fitted.unfamiliar(outputs)) is not None:
        table["unfamiliar"] = flags
    return table
