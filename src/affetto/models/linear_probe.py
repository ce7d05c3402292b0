"""A linear probe on an encoder's embeddings: ridge regression, with two ways to fit it."""

from collections.abc import Sequence
from operator import not_
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from affetto.models.base import (
    Examples,
    GradientModel,
    Job,
    Model,
    SoftLabels,
    Training,
    Weights,
    table,
)


class LinearProbe(Model):
    """`kind: probe`, which is solved by least squares."""

    ridge: NonNegativeFloat = 4
    balanced: bool = True
    centre_speakers: bool = True  # take each training speaker's own offset out of their clips
    # In a pool: how much more an error counts that all the clips of a corpus share. It is left out
    # of dumps at 0, since the digests of stored runs cover a dump.
    corpus_penalty: float = Field(0, ge=0, exclude_if=not_)
    soft_labels: SoftLabels = False
    adaptable: ClassVar[bool] = True
    together: ClassVar[int] = 32

    def why_not_regress(self) -> str:
        return ""

    def fit(self, job: Job) -> Training:
        return self.fit_together([job])[0]

    def fit_together(self, jobs: Sequence[Job]) -> list[Training]:
        from affetto.models.least_squares import solve_probes

        return solve_probes(self, jobs)

    def logits(self, weights: Weights, inputs: Sequence[np.ndarray]) -> np.ndarray:
        return _standardised(weights, inputs) @ weights["weight"].T + weights["bias"]

    def ood_score(self, weights: Weights, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """The share of a clip that lies outside the main directions of the training clips."""
        rows = _standardised(weights, inputs)
        inside = rows @ weights["directions"]
        return 1 - np.square(inside).sum(axis=1) / (np.einsum("cw,cw->c", rows, rows) + 1e-9)


class Head(GradientModel, LinearProbe):
    """`kind: head`, which is trained by gradient descent and has learning curves."""

    epochs: PositiveInt = 10
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 0.1
    schedule: Literal["constant", "one-cycle"] = "one-cycle"
    balanced: bool = True
    mixed_precision: bool = True
    together: ClassVar[int] = 1

    def fit_together(self, jobs: Sequence[Job]) -> list[Training]:
        from affetto.hardware import own_torch_state
        from affetto.models.linear_probe_torch import fit_head

        with own_torch_state():
            return [fit_head(self, job) for job in jobs]


def in_units(weight: np.ndarray, bias: np.ndarray, train: Examples) -> Weights:
    """A probe that was fitted to the examples' `targets`, in the task's own units."""
    mean, deviation = train.scale
    return {"weight": weight * deviation, "bias": bias * deviation + mean}


def _standardised(weights: Weights, inputs: Sequence[np.ndarray]) -> np.ndarray:
    rows = table(inputs)
    rows -= weights["mean"]
    rows /= weights["deviation"]
    return rows
