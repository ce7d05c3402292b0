"""Fitting a linear probe by gradient descent, at a cost linear in clips."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from affetto.models.base import Job, Training, Weights, one_row
from affetto.models.design_matrix import BLOCK_ROWS, DesignMatrix, SpeakerOffsets
from affetto.models.linear_probe import Head, in_units
from affetto.models.training import Truth, train

KEEP_BYTES = 300_000_000  # a smaller set is standardised once, and not for each batch


class Ridge(nn.Module):
    def __init__(self, width: int, classes: int, penalty: float, centre: float) -> None:
        super().__init__()
        self.centre = centre
        self.weight = nn.Parameter(torch.zeros(classes, width))
        self.bias = nn.Parameter(torch.zeros(classes))
        self.scale = 10 / width  # with this, one learning rate suits encoders of any width
        self.penalty = penalty * width * self.scale**2

    def forward(self, rows: Tensor) -> Tensor:
        return self.scale * (rows.float() @ self.weight.T).float() + self.bias

    def loss(self, logits: Tensor, truth: Truth) -> Tensor:
        error = truth.mean((logits - truth.targets + self.centre).square().sum(dim=1))
        return error + self.penalty * self.weight.square().sum() if self.training else error


class Batches:
    """Clips as the head learns from them: standardised, less their speakers' offsets if given."""

    def __init__(
        self,
        inputs: Sequence[np.ndarray],
        scale: Weights,
        offsets: tuple[np.ndarray, np.ndarray] | None = None,  # of speakers, and each clip's
    ) -> None:
        self.inputs, self.scale, self.offsets = inputs, scale, offsets
        self.kept: Tensor | None = None
        if 2 * len(inputs) * len(scale["mean"]) <= KEEP_BYTES:
            kept = torch.empty(len(inputs), len(scale["mean"]), dtype=torch.float16)
            for rows in torch.arange(len(inputs)).split(BLOCK_ROWS):
                kept[rows] = self.gather(rows.tolist())[0]
            self.kept = kept

    def gather(self, rows: list[int]) -> tuple[Tensor]:
        if self.kept is not None:
            return (self.kept.index_select(0, torch.tensor(rows)),)
        batch = torch.from_numpy(np.stack([one_row(self.inputs[row]) for row in rows])).float()
        values = batch.numpy()
        values -= self.scale["mean"]
        if self.offsets:
            values -= self.offsets[0][self.offsets[1][rows]]
        values /= self.scale["deviation"]
        return (batch.clamp_(-1e4, 1e4).half(),)


def fit_head(settings: Head, job: Job) -> Training:
    matrix = DesignMatrix(job.train.inputs)
    clips = len(job.train.labels)
    (scale,) = matrix.standardisations(np.ones((1, clips), bool))
    directions = matrix.principal_directions(np.arange(clips), scale, job.seed)
    offsets = None
    if centring := SpeakerOffsets.if_used(job.train, settings):
        offsets = centring.of_speakers(matrix), centring.speakers
    job = replace(
        job,
        train=replace(job.train, inputs=Batches(job.train.inputs, scale, offsets)),  # type: ignore[arg-type]
        watch=job.watch and replace(job.watch, inputs=Batches(job.watch.inputs, scale)),  # type: ignore[arg-type]
    )
    module = Ridge(matrix.width, job.train.classes, settings.ridge / clips, job.train.centre)
    curve = train(module, settings, job, Batches.gather, module.loss)
    weight, bias = (x.detach().numpy() for x in (module.weight * module.scale, module.bias))
    weights = in_units(weight, bias, job.train)
    return Training(scale | weights | {"directions": directions}, curve)
