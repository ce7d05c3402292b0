"""A small convolutional network over frames, such as MFCCs."""

from typing import Literal

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from affetto.models.masked import Convolution, Norm, Pool, Stack, cleared
from affetto.models.network import Network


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
                Convolution(incoming, self.filters, 5),
                Pool(2, partial=True),
                Norm(self.filters, momentum=0.9, dropout=0),
            ]
        return Stack(*layers, Readout(self.filters, classes, self.dropout))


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
