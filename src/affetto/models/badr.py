"""The networks of Badr, Mukherjee and Thumati (2021). The defaults are the published sizes."""

from abc import abstractmethod
from typing import Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from torch import nn

from affetto.models.masked import Convolution, FixedLength, Lstm, Norm, Pool, Readout, Stack
from affetto.models.network import Network

Groups = tuple[PositiveInt, PositiveInt, PositiveInt]


class Badr(Network):
    """What the paper's networks share."""

    learning_rate: PositiveFloat = 1e-4
    standardise: bool = False
    frames: PositiveInt | None = 242  # with none, clips of any length, averaged over time
    pool: PositiveInt = 8
    dropout: float = Field(0.5, ge=0, lt=1)

    @property
    def stride(self) -> int:
        """How many frames make one step of the last layer."""
        return self.pool

    @model_validator(mode="after")
    def _frames_outlast_pooling(self) -> Self:
        if self.frames and self.frames < self.stride:
            raise ValueError(f"pooling needs {self.stride} frames, and there are {self.frames}.")
        return self

    @abstractmethod
    def layers(self, width: int) -> tuple[list[nn.Module], int]:
        """All but the dense layer, and the width that they give it."""

    def build(self, width: int, classes: int) -> nn.Module:
        layers, width = self.layers(width)
        steps = self.frames and self.frames // self.stride
        return Stack(FixedLength(self.frames), *layers, Readout(width, steps, classes))


class Convolutional(Badr):
    norm_momentum: float = Field(0.99, ge=0, lt=1)  # as Keras counts it

    def norm(self, width: int) -> Norm:
        return Norm(width, self.norm_momentum, self.dropout)

    def pooling(self) -> Pool:
        return Pool(self.pool, partial=not self.frames)


def convolutions(width: int, filters: int, kernel: int, depth: int) -> list[nn.Module]:
    return [Convolution(filters if deep else width, filters, kernel) for deep in range(depth)]


class BadrCnn(Convolutional):
    """Figure 3: three groups of convolutions. The defaults train CNN-2."""

    epochs: PositiveInt = 700
    filters: Groups = (256, 120, 64)
    kernels: Groups = (8, 30, 3)
    depths: Groups = (2, 4, 4)

    @property
    def stride(self) -> int:
        return self.pool**2

    def layers(self, width: int) -> tuple[list[nn.Module], int]:
        layers: list[nn.Module] = []
        for filters, kernel, depth in zip(self.filters, self.kernels, self.depths, strict=True):
            if layers:
                layers += [self.norm(width), self.pooling()]
            layers += convolutions(width, filters, kernel, depth)
            width = filters
        return layers, width


class ConvLstm(Convolutional):
    """Figure 4: convolutions, and LSTM layers after them."""

    epochs: PositiveInt = 250
    betas: tuple[float, float] = (0.5, 0.99)
    filters: PositiveInt = 256
    kernel: PositiveInt = 8
    depth: PositiveInt = 4  # of the first group of convolutions
    units: PositiveInt = 256
    lstm_layers: PositiveInt = 4
    bidirectional: bool = False

    def layers(self, width: int) -> tuple[list[nn.Module], int]:
        layers = [
            *convolutions(width, self.filters, self.kernel, self.depth),
            self.norm(self.filters),
            Convolution(self.filters, self.filters, self.kernel),
            self.norm(self.filters),
            self.pooling(),
        ]
        width = self.filters
        for _ in range(self.lstm_layers):
            layers.append(Lstm(width, self.units, self.bidirectional, self.dropout))
            width = self.units * (1 + self.bidirectional)
        return layers, width
