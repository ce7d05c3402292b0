"""A linear head on an encoder's summary of a clip. Lightning trains it, and NumPy applies it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from affetto.models.base import Fit, Job, Weights, table
from affetto.models.trained import Trained


class Head(Trained):
    epochs: PositiveInt = 12
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 0.02
    weight_decay: float = Field(0.5, ge=0)
    schedule: Literal["constant", "one-cycle"] = "one-cycle"
    loss: Literal["cross-entropy", "squared"] = "squared"
    balanced: bool = True

    def fit(self, job: Job) -> Fit:
        from affetto.models.head_torch import fit_head

        return fit_head(self, job)

    def scores(self, weights: Weights, inputs: Sequence[np.ndarray]) -> np.ndarray:
        return standardised(weights, inputs) @ weights["weight"].T + weights["bias"]


def standardised(weights: Weights, inputs: Sequence[np.ndarray]) -> np.ndarray:
    return (table(inputs) - weights["mean"]) / weights["deviation"]
