"""Fitting a head."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from affetto.models.base import Examples, Fit, Job
from affetto.models.trained import Trained
from affetto.models.training import train

CHUNK_ROWS = 64


class Linear(nn.Module):
    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(classes, width))
        self.bias = nn.Parameter(torch.zeros(classes))
        # With this, one learning rate suits encoders of any width.
        self.scale = 10 / width

    def forward(self, rows: Tensor) -> Tensor:
        return self.scale * (rows.float() @ self.weight.T) + self.bias


def fit_head(settings: Trained, job: Job) -> Fit:
    rows = _stack(job.train.inputs)
    chunks = rows.split(CHUNK_ROWS)
    mean = sum(chunk.float().sum(dim=0) for chunk in chunks) / len(rows)
    variance = sum((chunk - mean).square().sum(dim=0) for chunk in chunks) / len(rows)
    deviation = variance.sqrt() + 1e-4

    def standardised(examples: Examples, rows: Tensor) -> Examples:
        for chunk in rows.split(CHUNK_ROWS):
            chunk[:] = (chunk - mean) / deviation
        return replace(examples, inputs=rows)

    watch = job.watch and standardised(job.watch, _stack(job.watch.inputs))
    job = replace(job, train=standardised(job.train, rows), watch=watch)
    module = Linear(rows.shape[1], job.train.classes)
    curve = train(module, settings, job, _gather)
    weights = {
        "mean": mean,
        "deviation": deviation,
        "weight": module.weight * module.scale,
        "bias": module.bias,
    }
    return Fit({name: value.detach().numpy() for name, value in weights.items()}, curve)


def _stack(inputs: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack([x[0] if len(x) == 1 else x.mean(axis=0) for x in inputs]))


def _gather(inputs: Tensor, rows: list[int]) -> tuple[Tensor]:
    return (inputs.index_select(0, torch.tensor(rows)),)
