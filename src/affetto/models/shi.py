"""The convolutional LSTM of Shi et al. (2015), which the text of Badr et al. describes.

It recurs over time and convolves across a frame, so it wants all the coefficients or bands.
"""

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from affetto.models.badr import Badr
from affetto.models.masked import Masked, Patches, glorot


class ConvLstmCell(nn.Module):
    """Shi et al.'s equations (3), peepholes included, on tensors of (clips, channels, width)."""

    def __init__(self, inputs: int, channels: int, width: int, kernel: int) -> None:
        super().__init__()
        # The input gate, the forget gate, the candidate and the output gate, in that order.
        self.gates = nn.Conv1d(inputs + channels, 4 * channels, kernel, padding="same")
        self.peepholes = nn.Parameter(torch.zeros(3, channels, width))
        glorot(self.gates)

    def forward(self, step: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        admit, keep, candidate, emit = self.gates(torch.cat([step, hidden], 1)).chunk(4, dim=1)
        admit = torch.sigmoid(admit + self.peepholes[0] * cell)
        keep = torch.sigmoid(keep + self.peepholes[1] * cell)
        cell = keep * cell + admit * candidate.tanh()
        return torch.sigmoid(emit + self.peepholes[2] * cell) * cell.tanh(), cell


class Recurrence(nn.Module):
    """A cell run forwards in time, so that padding comes too late to matter."""

    def __init__(self, cell: ConvLstmCell, dropout: float) -> None:
        super().__init__()
        self.cell, self.dropout = cell, nn.Dropout(dropout)

    def forward(self, steps: Tensor, mask: Tensor) -> Masked:
        _, channels, width = self.cell.peepholes.shape
        hidden = cell = steps.new_zeros(len(steps), channels, width)
        states = []
        for step in steps.flatten(2).unflatten(2, (-1, width)).unbind(dim=1):
            hidden, cell = self.cell(step, hidden, cell)
            states.append(hidden.flatten(1))
        return self.dropout(torch.stack(states, dim=1)), mask


class ShiConvLstm(Badr):
    """Layers of the cell. A step is `pool` frames, as channels. The paper gives no sizes."""

    epochs: PositiveInt = 250
    betas: tuple[float, float] = (0.5, 0.99)
    standardise: bool = True  # no batch norm comes before the gates
    channels: tuple[PositiveInt, ...] = Field((64, 64), min_length=1)
    kernel: PositiveInt = 3

    def layers(self, width: int) -> tuple[list[nn.Module], int]:
        layers: list[nn.Module] = [Patches(self.pool, partial=not self.frames)]
        inputs = self.pool
        for channels in self.channels:
            cell = ConvLstmCell(inputs, channels, width, self.kernel)
            layers.append(Recurrence(cell, self.dropout))
            inputs = channels
        return layers, inputs * width
