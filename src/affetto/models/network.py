"""What the networks over frames share: standardised input, and padded batches with a mask."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from affetto.hardware import own_torch_state
from affetto.models.base import GradientModel, Job, Training, Weights

UNITS = "units"  # among a regressor's weights: the mean and the deviation of the ratings
MOST_FRAMES = 3000  # a longer clip gives its middle, as the whole batch is padded to its length


class Network(GradientModel):
    standardise: bool = True  # each input column, by the training clips
    reduced: bool = False  # a cut-down stand-in for a published network, marked as such

    @abstractmethod
    def build(self, width: int, classes: int) -> nn.Module:
        """A module from frames (clips, time, width) and a mask (clips, time) to logits.

        The mask is true on real frames. The frames of the padding are zero.
        """

    @own_torch_state()
    def fit(self, job: Job) -> Training:
        from affetto.models.training import train

        width = job.train.inputs[0].shape[1]
        torch.manual_seed(job.seed)
        module = Standardised(self.build(width, job.train.classes), width, job.train.classes)
        if self.standardise:
            module.adapt(job.train.inputs)
        curve = train(module, self, job, padded)
        weights = {name: value.numpy() for name, value in module.state_dict().items()}
        units = {} if job.train.scale == (0, 1) else {UNITS: np.array(job.train.scale, np.float32)}
        return Training(weights | units, curve)

    @own_torch_state()
    def logits(self, weights: Weights, inputs: Sequence[np.ndarray]) -> np.ndarray:
        width, classes = len(weights["mean"]), int(weights["classes"].item())
        module = Standardised(self.build(width, classes), width, classes).eval()
        module.load_state_dict(
            {name: torch.tensor(x) for name, x in weights.items() if name != UNITS}
        )
        mean, deviation = weights.get(UNITS, (0, 1))
        starts = range(0, len(inputs), self.batch_size)
        batches = (pad(inputs[start : start + self.batch_size]) for start in starts)
        with torch.inference_mode():
            return torch.cat([module(*batch) for batch in batches]).numpy() * deviation + mean


class Standardised(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, network: nn.Module, width: int, classes: int) -> None:
        super().__init__()
        self.network = network
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))
        self.register_buffer("classes", torch.tensor([classes]))

    def adapt(self, inputs: Sequence[np.ndarray]) -> None:
        frames = sum(map(len, inputs))
        mean = sum(clip.sum(axis=0, dtype=np.float64) for clip in inputs) / frames
        variance = sum(np.square(clip - mean).sum(axis=0) for clip in inputs) / frames
        self.mean[:] = torch.tensor(mean)
        self.deviation[:] = torch.tensor(variance).sqrt().clamp(min=1e-6)

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        return self.network((frames - self.mean) / self.deviation * mask[..., None], mask)


def pad(inputs: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
    inputs = [clip[max(0, len(clip) - MOST_FRAMES) // 2 :][:MOST_FRAMES] for clip in inputs]
    lengths = np.array([len(clip) for clip in inputs])
    mask = np.arange(lengths.max()) < lengths[:, None]
    frames = np.zeros((*mask.shape, inputs[0].shape[1]), np.float32)
    frames[mask] = np.concatenate(inputs)
    return torch.from_numpy(frames), torch.from_numpy(mask)


def padded(inputs: Sequence[np.ndarray], rows: list[int]) -> tuple[Tensor, Tensor]:
    return pad([inputs[row] for row in rows])
