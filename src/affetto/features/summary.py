"""What is kept of a clip's way through one layer of an encoder."""

import torch
from torch import Tensor
from torch.nn import functional


def summary(frames: Tensor, inner: Tensor) -> Tensor:
    """Where the layer's frames lie, and how much each of its inner units fires."""
    frames = functional.layer_norm(frames.float(), (int(frames.shape[1]),))
    return torch.cat([frames.mean(dim=0), inner.mean(dim=0).float()])
