"""The settings of whatever Lightning trains. Reading them imports no torch."""

from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from affetto.models.base import Model


class Trained(Model):
    epochs: PositiveInt = 30
    batch_size: PositiveInt = 32
    optimiser: Literal["adam", "sgd"] = "adam"
    learning_rate: PositiveFloat = 1e-3
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = Field(0, ge=0)
    schedule: Literal["constant", "one-cycle"] = "constant"
    balanced: bool = False  # every class weighs the same in the loss
    mixed_precision: bool = False  # train in bfloat16 where the processor has it
