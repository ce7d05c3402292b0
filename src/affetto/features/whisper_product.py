"""A matrix product of Whisper's encoder. Nearly all of its time is spent in these."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Product(nn.Module):
    """One product for all the layers named. A convolution's taps are laid side by side."""

    weight: Tensor
    bias: Tensor

    def __init__(self, weights: dict[str, Tensor], *names: str, gelu: bool = False) -> None:
        super().__init__()
        matrices = [weights[f"{name}.weight"].movedim(1, -1).flatten(1) for name in names]
        self.register_buffer("weight", torch.cat(matrices))
        self.register_buffer("bias", torch.cat([weights[f"{name}.bias"] for name in names]))
        self.gelu = gelu

    def forward(self, rows: Tensor) -> Tensor:
        rows = rows.to(self.bias.dtype)
        if self.weight.is_mkldnn:
            after = "gelu" if self.gelu else "none"
            return torch.ops.mkldnn._linear_pointwise(
                rows, self.weight, self.bias, after, [], "none"
            )
        rows = functional.linear(rows, self.weight, self.bias)
        return functional.gelu(rows) if self.gelu else rows


def lay_out_for_x86(model: nn.Module) -> None:
    """Order the weights once, as oneDNN reads them, and not again for every batch.

    `torch.compile` does the same through the same two operators, but needs a C++ compiler.
    """
    for product in model.modules():
        if isinstance(product, Product):
            product.weight = torch.ops.mkldnn._reorder_linear_weight(product.weight, 1024)
