"""One layer of Whisper's encoder, over clips that are packed end to end.

Whisper was trained on audio padded to 30 s, and parks much of its attention on that padding.
Without it, the middle layers drift and tell emotions less well. So a clip also attends to a thin
sample of the keys and values of silence, which are computed once.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from affetto.features.whisper_product import Product

HEAD_WIDTH = 64
QUERIES = 192  # at a time, so that a long clip's scores stay in the processor's cache
SILENCE_FRAMES = slice(200, None, 16)


class Layer(nn.Module):
    silent_keys: Tensor
    silent_values: Tensor

    def __init__(self, weights: dict[str, Tensor], dtype: torch.dtype) -> None:
        super().__init__()
        weights["self_attn.k_proj.bias"] = torch.zeros_like(weights["self_attn.q_proj.bias"])
        self.project = Product(weights, *(f"self_attn.{part}_proj" for part in "qkv"))
        self.mix = Product(weights, "self_attn.out_proj")
        self.widen, self.narrow = Product(weights, "fc1", gelu=True), Product(weights, "fc2")
        self.norms = nn.ModuleList(
            [norm(weights, "self_attn_layer_norm"), norm(weights, "final_layer_norm")]
        )
        for product in (self.project, self.mix, self.widen, self.narrow):
            product.to(dtype)  # the residual stream and its norms stay in float32
        nothing = torch.zeros(len(self.mix.bias) // HEAD_WIDTH, 0, HEAD_WIDTH, dtype=dtype)
        self.register_buffer("silent_keys", nothing)
        self.register_buffer("silent_values", nothing)

    def heads(self, frames: Tensor) -> Tensor:
        """Queries, keys and values, each (heads, time, width)."""
        joint = self.project(self.norms[0](frames))
        return joint.view(-1, 3, self.silent_keys.shape[0], HEAD_WIDTH).permute(1, 2, 0, 3)

    def learn_silence(self, frames: Tensor) -> Tensor:
        """Remember the frames of 30 s of silence, and pass them on."""
        _, keys, values = self.heads(frames)[:, :, SILENCE_FRAMES]
        frames, _ = self(frames, [len(frames)])
        self.silent_keys, self.silent_values = keys.contiguous(), values.contiguous()
        return frames

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> list[Tensor]:
        """Written out, since torch's fused attention takes twice as long on so few frames."""
        # Each silent frame stands for those that were left out beside it.
        silent = torch.full_like(self.silent_keys[:1, None, :, 0], math.log(SILENCE_FRAMES.step))
        bias = torch.cat([torch.zeros_like(keys[:1, None, :, 0]), silent], dim=2)
        keys = torch.cat([keys, self.silent_keys], dim=1).transpose(1, 2)
        values, heard = torch.cat([values, self.silent_values], dim=1), []
        for block in queries.split(QUERIES, 1) if queries.shape[1] > QUERIES else [queries]:
            scores = torch.baddbmm(bias, block, keys, alpha=HEAD_WIDTH**-0.5)
            shares = scores.float().softmax(dim=2)  # sooner than in bfloat16
            heard.append((shares.to(values.dtype) @ values).transpose(0, 1).flatten(1))
        return heard

    def forward(self, frames: Tensor, lengths: list[int]) -> tuple[Tensor, Tensor]:
        """The layer's output, and the activity of its wide inner layer."""
        clips = apart(self.heads(frames), lengths, 2)
        heard = torch.cat([block for clip in clips for block in self.attend(*clip)])
        frames = frames + self.mix(heard)
        inner = self.widen(self.norms[1](frames))
        return frames + self.narrow(inner), inner


def apart(packed: Tensor, lengths: list[int], dim: int) -> Sequence[Tensor]:
    # A lone clip is not split, so that the exported graph takes any length.
    return packed.split(lengths, dim) if len(lengths) > 1 else [packed]


def norm(weights: dict[str, Tensor], name: str) -> nn.LayerNorm:
    layer = nn.LayerNorm(len(weights[f"{name}.bias"]))
    layer.load_state_dict({part: weights[f"{name}.{part}"] for part in ("weight", "bias")})
    return layer
