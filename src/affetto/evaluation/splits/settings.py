"""An entry of `splits` in params.yaml."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from affetto.config import Settings
from affetto.corpora.labels import emotion_name, gender_name

Protocol = Literal[
    "speakers", "speakers-and-sentences", "clips", "leaky-augment-first", "leaky-select-first"
]


class SplitSettings(Settings):
    clips: str
    protocol: Protocol = "speakers"
    folds: int | Literal["benchmark", "each", "auto"] = "auto"
    tested: int | None = Field(None, ge=1)  # only the first so many folds
    seed: int = Field(0, ge=0)
    stratified: bool = True  # where clips are dealt, not speakers
    sentence_folds: int = Field(3, ge=2)
    emotions: tuple[Annotated[str, AfterValidator(emotion_name)], ...] | None = None
    gender: Annotated[str, AfterValidator(gender_name)] | None = None
    labels: Literal["emotion", "gender-valence"] = "emotion"

    @field_validator("folds", mode="before")
    @classmethod
    def _a_count_or_a_name(cls, folds: Any) -> Any:
        if folds in ("benchmark", "each", "auto") or (isinstance(folds, int) and folds >= 2):
            return folds
        raise ValueError("it must be a number from 2 up, benchmark, each or auto.")

    @model_validator(mode="after")
    def _each_is_of_speakers(self) -> Self:
        if self.folds == "each" and not self.protocol.startswith("speakers"):
            raise ValueError(f"`folds: each` leaves out speakers, and {self.protocol} does not.")
        return self
