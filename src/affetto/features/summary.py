"""What is kept of a clip's way through one layer of an encoder."""

import torch
from torch import Tensor
from torch.nn import functional


def summary(frames: Tensor, inner: Tensor) -> Tensor:
    """Where the layer's frames lie, how they vary, and how much each of its inner units fires."""
    frames = functional.layer_norm(frames.float(), (int(frames.shape[1]),))
    mean = frames.mean(dim=0)
    deviation = (frames - mean).square().mean(dim=0).sqrt()
    return torch.cat([mean, deviation, inner.mean(dim=0).float()])
