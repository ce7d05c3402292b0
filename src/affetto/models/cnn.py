"""A small convolutional network over frames, such as MFCCs."""

import math
from typing import Any, Literal

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from affetto.models.layers import Convolution, Norm, Pool, Stack, cleared, gathered, scattered
from affetto.models.network import Network

KERNEL = 5  # frames
TILE_FRAMES = 128
ROW_FRAMES = 256  # rows come in few lengths, since a convolution is tuned anew for each


class Cnn(Network):
    filters: PositiveInt = 64
    depth: PositiveInt = 3
    dropout: float = Field(0.3, ge=0, lt=1)
    epochs: PositiveInt = 12
    learning_rate: PositiveFloat = 3e-3
    weight_decay: float = Field(0.05, ge=0)
    schedule: Literal["constant", "one-cycle"] = "one-cycle"
    balanced: bool = True

    def build(self, width: int, classes: int) -> nn.Module:
        layers: list[nn.Module] = []
        for incoming in [width] + [self.filters] * (self.depth - 1):
            layers += [
                Convolution(incoming, self.filters, KERNEL),
                Pool(2, partial=True),
                Norm(self.filters, momentum=0.9, dropout=0),
            ]
        return EndToEnd(*layers, Readout(self.filters, classes, self.dropout), stride=2**self.depth)


class EndToEnd(Stack):
    """Its layers see a batch as one row of clips, and so do no work on padding.

    Each clip starts on a multiple of the layers' `stride`, and a gap of one stride follows it.
    """

    def __init__(self, *layers: nn.Module, stride: int) -> None:
        super().__init__(*layers)
        self.stride = stride

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        layers: list[Any] = list(self)
        steps = functional.pad(mask[:, :: self.stride], (1, 0), value=True)
        slots = steps.repeat_interleave(self.stride, dim=1)
        real = gathered(functional.pad(mask, (0, slots.shape[1] - mask.shape[1]))[..., None], slots)
        real = functional.pad(real[:, 0], (0, -len(real) % ROW_FRAMES))
        frames, places = gathered(frames, mask), real.nonzero()[:, 0]
        # What each convolution, pool and norm would give, in fewer passes over the row.
        for layer, norm in zip(layers[:-1:3], layers[2::3], strict=True):
            image = _tiles(frames, places, len(real))[:, None].permute(0, 3, 1, 2)
            row = layer.convolution(image).permute(0, 2, 3, 1)
            pairs, odd, real = row.reshape(len(real) // 2, 2, -1), real[::2] > real[1::2], real[::2]
            pairs.detach()[odd.nonzero(), 1] = -torch.inf  # the gap beside a clip's last frame
            places = real.nonzero()[:, 0]
            frames = norm.layers(PairMaximum.apply(pairs).index_select(0, places).relu_())
        return layers[-1](scattered(frames, steps[:, 1:]), steps[:, 1:])


def _tiles(frames: Tensor, places: Tensor, length: int) -> Tensor:
    """A row with these frames and zeros between, in pieces that each have the kernel's margins.

    With AVX2, the gradient of a convolution's weights takes three times as long on one long row.
    """
    size, sources = math.gcd(length, TILE_FRAMES), places.new_zeros(length + KERNEL - 1)
    sources[places + KERNEL // 2] = torch.arange(1, len(frames) + 1, device=places.device)
    sources = sources.unfold(0, size + KERNEL - 1, size)
    frames = torch.cat([frames.new_zeros(1, frames.shape[1]), frames])
    return frames.index_select(0, sources.flatten()).unflatten(0, sources.shape)


class PairMaximum(torch.autograd.Function):
    """Of (pairs, 2, width). `max_pool2d` takes longer, since it keeps 64-bit indices."""

    @staticmethod
    def forward(context: Any, pairs: Tensor) -> Tensor:
        first, second = pairs.unbind(1)
        context.save_for_backward(second - first)
        return torch.maximum(first, second)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        pairs = gradient.new_empty(len(gradient), 2, gradient.shape[1])
        first, second = pairs.unbind(1)
        torch.ops.aten.threshold_backward(gradient, *context.saved_tensors, 0, grad_input=second)
        torch.sub(gradient, second, out=first)
        return pairs


class Readout(nn.Module):
    """From the mean and deviation of each channel over the clip."""

    def __init__(self, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Dropout(dropout), nn.Linear(2 * width, classes))

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        count = mask.sum(dim=1, keepdim=True)
        mean = cleared(frames, mask).sum(dim=1) / count
        variance = cleared(frames - mean[:, None], mask).square().sum(dim=1) / count
        return self.layers(torch.cat([mean, (variance + 1e-5).sqrt()], dim=1))
