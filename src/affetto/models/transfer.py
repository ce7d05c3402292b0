"""Transfer from a built-in model: a probe that learns only what that model gets wrong."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import NonNegativeFloat
from safetensors.numpy import load_file

from affetto.distribution import BUILT_IN
from affetto.files import read_json
from affetto.models.base import Job, Training, Weights
from affetto.models.linear_probe import LinearProbe

ALIKE = {"calm": "neutral"}  # as the built-in models were trained
NEVER = -10.0  # a logit far below any that a probe gives


class Transfer(LinearProbe):
    """`kind: transfer`. The result is a plain linear probe, which needs no built-in model."""

    start: Literal["general", "general-open"] = "general"
    learn: bool = True  # false gives the built-in model itself, held to the corpus's classes
    ridge: NonNegativeFloat = 2
    centre_speakers: bool = False

    def fit_together(self, jobs: Sequence[Job]) -> list[Training]:
        head = BUILT_IN[self.start]
        weights = load_file(head / "weights.safetensors")
        return self.fit_from(weights, read_json(head / "bundle.json")["classes"], jobs)

    def fit_from(self, weights: Weights, classes: list[str], jobs: Sequence[Job]) -> list[Training]:
        """From any probe with these weights and classes. A class that it lacks starts from zero."""
        from affetto.models.least_squares import solve_probes

        names = [ALIKE.get(name, name) for name in jobs[0].train.names]
        rename = np.equal.outer(np.array(names, object), classes).astype(np.float32)
        start = {key: weights[key] for key in ("mean", "deviation", "directions")}
        start |= {"weight": rename @ weights["weight"], "bias": rename @ weights["bias"]}
        if not self.learn:
            bias = np.where(rename.any(axis=1), start["bias"], NEVER)
            return [Training(start | {"bias": bias}) for _ in jobs]
        return solve_probes(self, jobs, start)
