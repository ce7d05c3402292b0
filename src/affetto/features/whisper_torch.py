"""Whisper's encoder, run on the real frames of many clips at once.

Whisper was trained on audio padded to 30 s, and parks much of its attention on that padding.
Without it, the middle layers drift and tell emotions less well. So a clip also attends to a thin
sample of the keys and values of silence, which are computed once.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional
from torchaudio.functional import melscale_fbanks

from affetto.errors import UserError
from affetto.features.encoder import RATE, check_depth
from affetto.features.hub import WEIGHTS, encoder_file
from affetto.hardware import best_device, fast_precision

HEAD_WIDTH = 64
PACKED_FRAMES = 2400  # of spectrogram; more would leave the processor's cache
SILENCE = -0.8  # in the log-mel of a clip at the usual level
SILENCE_FRAMES = slice(200, None, 16)


class Layer(nn.Module):
    silent_keys: Tensor
    silent_values: Tensor

    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        weights["self_attn.k_proj.bias"] = torch.zeros_like(weights["self_attn.q_proj.bias"])
        self.project = linear(weights, *(f"self_attn.{part}_proj" for part in "qkv"))
        self.mix = linear(weights, "self_attn.out_proj")
        self.widen, self.narrow = linear(weights, "fc1"), linear(weights, "fc2")
        self.norms = nn.ModuleList(
            [norm(weights, "self_attn_layer_norm"), norm(weights, "final_layer_norm")]
        )
        nothing = torch.zeros(1, self.mix.in_features // HEAD_WIDTH, 0, HEAD_WIDTH)
        self.register_buffer("silent_keys", nothing)
        self.register_buffer("silent_values", nothing)

    def heads(self, frames: Tensor) -> Tensor:
        """Queries, keys and values, each (1, heads, time, width)."""
        joint = self.project(self.norms[0](frames).to(self.project.weight.dtype))
        return joint.view(1, -1, 3, self.silent_keys.shape[1], HEAD_WIDTH).permute(2, 0, 3, 1, 4)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        # Each silent frame stands for those that were left out beside it.
        silent = torch.full_like(self.silent_keys[:, :1, None, :, 0], math.log(SILENCE_FRAMES.step))
        heard = functional.scaled_dot_product_attention(
            queries,
            torch.cat([keys, self.silent_keys], dim=2),
            torch.cat([values, self.silent_values], dim=2),
            torch.cat([torch.zeros_like(keys[:, :1, None, :, 0]), silent], dim=3),
        )
        return heard[0].transpose(0, 1).flatten(1)

    def forward(self, frames: Tensor, lengths: list[int]) -> tuple[Tensor, Tensor]:
        """The layer's output, and the activity of its wide inner layer."""
        heard = torch.cat([self.attend(*clip) for clip in apart(self.heads(frames), lengths, 3)])
        frames = frames + self.mix(heard)
        inner = functional.gelu(self.widen(self.norms[1](frames).to(heard.dtype)))
        return frames + self.narrow(inner), inner


class WhisperEncoder(nn.Module):
    mel_filters: Tensor
    positions: Tensor

    def __init__(self, encoder: str, layers: tuple[int, int]) -> None:
        super().__init__()
        self.first = layers[0]
        with safe_open(encoder_file(encoder, WEIGHTS), "pt") as file:
            names = {key.partition("encoder.")[2]: key for key in file.keys()}  # noqa: SIM118

            def under(prefix: str) -> dict[str, Tensor]:
                own = (name for name in names if name.startswith(prefix))
                return {n.removeprefix(prefix): file.get_tensor(names[n]).float() for n in own}

            if "embed_positions.weight" not in names or "conv1.weight" not in names:
                raise UserError(f"{encoder} is no Whisper model. Is its `kind` wav2vec2?")
            check_depth(encoder, layers, sum(name.endswith("fc1.weight") for name in names))
            front = under("conv")
            self.front = nn.ModuleList([linear(front, "1"), linear(front, "2")])
            self.layers = nn.ModuleList(Layer(under(f"layers.{n}.")) for n in range(layers[1]))
            self.register_buffer("positions", under("embed_positions.")["weight"])
        self.width = self.positions.shape[1]
        bands = front["1.weight"].shape[1]
        filters = melscale_fbanks(201, 0, RATE / 2, bands, RATE, "slaney", "slaney")
        self.register_buffer("mel_filters", filters)

    def to_precision(self, dtype: torch.dtype) -> None:
        """Only the matrix products: the residual stream and its norms stay in float32."""
        for module in self.modules():
            if isinstance(module, nn.Linear):
                module.to(dtype)
            elif isinstance(module, Layer):
                module.silent_keys = module.silent_keys.to(dtype)
                module.silent_values = module.silent_values.to(dtype)

    def learn_silence(self) -> None:
        shape = (2 * len(self.positions), self.mel_filters.shape[1])
        frames = self.embed(self.positions.new_full(shape, SILENCE))
        for layer in self.layers.children():
            assert isinstance(layer, Layer)
            _, keys, values = layer.heads(frames)[:, :, :, SILENCE_FRAMES]
            frames, _ = layer(frames, [len(frames)])
            layer.silent_keys, layer.silent_values = keys.contiguous(), values.contiguous()

    def log_mel(self, power: Tensor) -> Tensor:
        mel = (power @ self.mel_filters).clamp(min=1e-10).log10()
        return (torch.maximum(mel, mel.max() - 8) + 4) / 4

    def embed(self, mel: Tensor) -> Tensor:
        """The two convolutions, as matrix products: those need no tuning for each new length."""
        frames = mel.to(next(self.front.parameters()).dtype)
        for convolution, stride in zip(self.front, (1, 2), strict=True):
            edged = functional.pad(frames, (0, 0, 1, 1))
            taps = [edged[:-2:stride], edged[1:-1:stride], edged[2::stride]]
            frames = functional.gelu(convolution(torch.cat(taps, dim=1)))
        return frames.float() + self.positions[: frames.shape[0]]

    def states(self, powers: Sequence[Tensor]) -> Iterator[tuple[Tensor, Tensor, list[int]]]:
        """Each layer's frames and inner activity for clips packed end to end, and their lengths."""
        clips = [self.embed(self.log_mel(power)) for power in powers]
        frames, lengths = torch.cat(clips), [clip.shape[0] for clip in clips]
        for layer in self.layers:
            frames, inner = layer(frames, lengths)
            yield frames, inner, lengths

    def forward(self, *powers: Tensor) -> Tensor:
        """A row a clip: how each chosen layer's frames lie and vary, and how its units fire."""
        parts = []
        for number, (frames, inner, lengths) in enumerate(self.states(powers), 1):
            if number >= self.first:
                frames = functional.layer_norm(frames, (self.width,))
                clips = zip(apart(frames, lengths, 0), apart(inner, lengths, 0), strict=True)
                parts.append(torch.stack([summary(*clip) for clip in clips]))
        return torch.cat(parts, dim=1)


def summary(frames: Tensor, inner: Tensor) -> Tensor:
    mean = frames.mean(dim=0)
    deviation = (frames - mean).square().mean(dim=0).sqrt()
    return torch.cat([mean, deviation, inner.float().mean(dim=0)])


def apart(packed: Tensor, lengths: list[int], dim: int) -> Sequence[Tensor]:
    # A lone clip is not split, so that the exported graph takes any length.
    return packed.split(lengths, dim) if len(lengths) > 1 else [packed]


def linear(weights: dict[str, Tensor], *names: str) -> nn.Linear:
    """One layer that does the work of those named. A convolution's taps are laid side by side."""
    weight = torch.cat([weights[f"{name}.weight"].movedim(1, -1).flatten(1) for name in names])
    layer = nn.Linear(weight.shape[1], len(weight), device="meta")
    bias = torch.cat([weights[f"{name}.bias"] for name in names])
    layer.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    return layer


def norm(weights: dict[str, Tensor], name: str) -> nn.LayerNorm:
    layer = nn.LayerNorm(len(weights[f"{name}.bias"]))
    layer.load_state_dict({part: weights[f"{name}.{part}"] for part in ("weight", "bias")})
    return layer


@lru_cache(maxsize=1)
@torch.no_grad()
def load(encoder: str, layers: tuple[int, int], device: str, dtype: torch.dtype) -> WhisperEncoder:
    model = WhisperEncoder(encoder, layers).to(device).requires_grad_(False)
    model.to_precision(dtype)
    model.learn_silence()
    return model.eval()


def encode(encoder: str, layers: tuple[int, int], powers: list[np.ndarray]) -> list[np.ndarray]:
    device = best_device()
    model = load(encoder, layers, device.type, fast_precision(device))
    most = PACKED_FRAMES * (1 if device.type == "cpu" else 32)
    packs = np.cumsum([len(power) for power in powers]) // most
    rows: list[np.ndarray] = []
    with torch.inference_mode():
        for pack in np.unique(packs):
            own = (torch.from_numpy(powers[i]).to(device) for i in np.flatnonzero(packs == pack))
            rows.extend(model(*own).cpu().numpy())
    return rows


def export(encoder: str, layers: tuple[int, int], path: Path) -> None:
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            load(encoder, layers, "cpu", torch.float32),
            (torch.ones(101, 201),),
            path,
            input_names=["power"],
            dynamic_axes={"power": {0: "frames"}},
            dynamo=False,  # the newer exporter takes several times as long
        )
