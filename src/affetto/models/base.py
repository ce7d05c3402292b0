"""What the evaluation loop asks of a model, whichever library fits it."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import not_
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from affetto.config import Settings

Weights = dict[str, np.ndarray]

# Whether to learn the shares of the raters' votes, in place of the one label. It is left out of
# dumps while it is off, since the digests of stored runs cover a dump.
SoftLabels = Annotated[bool, Field(exclude_if=not_)]

MOST_SIDE_BY_SIDE = 8  # each takes its own memory
RATING_BINS = 5


@dataclass(frozen=True)
class LazyArrays(Sequence[np.ndarray]):
    """Some of a store's arrays. They stay there until they are used, or sent to another process."""

    store: Any
    keys: Sequence[Any] | np.ndarray

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: Any) -> Any:
        key = self.keys[index]
        return LazyArrays(self.store, key) if isinstance(index, slice) else self.store[key]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


@dataclass(frozen=True)
class Examples:
    inputs: Sequence[np.ndarray]  # frames by width; the embedding of a whole clip is one frame
    labels: np.ndarray  # indices into the classes
    speakers: np.ndarray
    classes: int
    corpora: np.ndarray | None = None  # where there are several
    weights: np.ndarray | None = None  # of the clips, where those of some corpora count less
    names: tuple[str, ...] = ()  # of the classes
    votes: np.ndarray | None = None  # clips by classes: the shares of the raters' votes

    def __getitem__(self, chosen: np.ndarray) -> "Examples":
        """The examples where a boolean mask is true."""
        arrays: dict[str, Any] = {
            name: x[chosen]
            for name, x in vars(self).items()
            if isinstance(x, np.ndarray) and name != "inputs"
        }
        return replace(self, inputs=LazyArrays(self.inputs, np.flatnonzero(chosen)), **arrays)

    def loss_weights(self, balanced: bool) -> np.ndarray:
        """For each clip, with a mean of 1. If `balanced`, each class has the same sum."""
        weights = np.ones(len(self.labels)) if self.weights is None else self.weights
        if balanced:
            weights = weights / np.bincount(self.labels, weights)[self.labels]
        return weights / weights.mean()

    def targets(self, soft: bool = False) -> np.ndarray:
        """Clips by outputs: what a model should give."""
        if soft and self.votes is not None:
            return self.votes.astype(np.float32)
        return np.eye(self.classes, dtype=np.float32)[self.labels]

    @property
    def centre(self) -> float:
        """The target that says nothing of a clip."""
        return 1 / self.classes

    @property
    def scale(self) -> tuple[float, float]:
        """The mean and the deviation that turn outputs like `targets` into the task's own units."""
        return 0, 1

    def strata(self) -> tuple[np.ndarray, int]:
        """A number for each clip that it shares with those of a like target, and how many."""
        return self.labels, self.classes


class RatedExamples(Examples):
    """Examples for regression: `labels` are ratings, and a model has one output."""

    def loss_weights(self, balanced: bool) -> np.ndarray:
        return super().loss_weights(balanced=False)

    def targets(self, soft: bool = False) -> np.ndarray:
        """Standardised, so that one learning rate or margin suits ratings on any scale."""
        mean, deviation = self.scale
        return ((self.labels[:, None] - mean) / deviation).astype(np.float32)

    @property
    def centre(self) -> float:
        return 0

    @property
    def scale(self) -> tuple[float, float]:
        return float(self.labels.mean()), float(self.labels.std()) or 1

    def strata(self) -> tuple[np.ndarray, int]:
        bins = rating_bins(self.labels)
        return bins, max(2, bins.max() + 1)


def rating_bins(ratings: np.ndarray) -> np.ndarray:
    """Quantile bins, numbered from 0 with no gap."""
    edges = np.quantile(ratings, np.arange(1, RATING_BINS) / RATING_BINS)
    return np.unique(np.searchsorted(edges, ratings), return_inverse=True)[1]


class Compute(Settings):
    """Where networks train, as Lightning's `Trainer` takes it."""

    accelerator: str = "auto"
    devices: int | str | list[int] = 1
    strategy: str = "auto"


@dataclass(frozen=True)
class Job:
    train: Examples
    seed: int
    watch: Examples | None = None  # scored for the learning curves; it decides nothing
    leaked: Examples | None = None  # under `leaky-select-first` only: where bins are learnt
    checkpoint: Path | None = None  # a file from which an interrupted fit goes on
    compute: Compute = field(default_factory=Compute)
    progress: np.ndarray = field(default_factory=lambda: np.zeros(1))  # the fit sets its share done


@dataclass(frozen=True)
class Training:
    weights: Weights
    # A row an epoch: epoch, train_loss, train_accuracy, validation_loss, validation_accuracy.
    curve: list[dict[str, float]] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)  # JSON, such as the selected columns


class Model(Settings):
    """The `model` of an experiment. A fitted model is plain arrays, so nothing is pickled."""

    kind: str
    adaptable: ClassVar[bool] = False  # to a speaker, through the `bias` among its weights
    together: ClassVar[int] = 1  # the most jobs that `fit_together` shares work between
    libraries: ClassVar[tuple[str, ...]] = ()  # slow imports of a fit, which workers can inherit

    def why_not_regress(self) -> str:
        """Empty if it can be fitted to `RatedExamples`."""
        return f"a model of the kind `{self.kind}` only tells classes apart"

    @abstractmethod
    def fit(self, job: Job) -> Training: ...

    def fit_together(self, jobs: Sequence[Job]) -> list[Training]:
        """The jobs train on parts of the same examples."""
        return [self.fit(job) for job in jobs]

    def side_by_side(self, job: Job) -> int:
        """How many fits like this one may run at once, given the cores."""
        return MOST_SIDE_BY_SIDE

    @abstractmethod
    def logits(self, weights: Weights, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """Clips by classes, on the scale of logits. For regression, one column of ratings."""

    def ood_score(self, weights: Weights, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """How far each clip lies from the training clips, from 0 to 1. NaN if it cannot tell."""
        return np.full(len(inputs), np.nan)


def one_row(frames: np.ndarray) -> np.ndarray:
    """A clip's one frame, or the mean of its frames."""
    return frames[0] if len(frames) == 1 else frames.mean(axis=0, dtype=np.float32)


def table(inputs: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([one_row(frames) for frames in inputs], np.float32)


class GradientModel(Model):
    epochs: PositiveInt = 30
    batch_size: PositiveInt = 32
    optimiser: Literal["adam", "sgd"] = "adam"
    learning_rate: PositiveFloat = 1e-3
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = Field(0, ge=0)
    schedule: Literal["constant", "one-cycle"] = "constant"
    balanced: bool = False  # every class weighs the same in the loss
    soft_labels: SoftLabels = False
    mixed_precision: bool = False  # train in bfloat16 where the processor has it
    libraries: ClassVar[tuple[str, ...]] = ("affetto.models.training",)

    def why_not_regress(self) -> str:
        return ""

    def side_by_side(self, job: Job) -> int:
        import torch

        plain = job.compute.devices == 1 and job.compute.strategy == "auto"
        on_cpu = job.compute.accelerator in ("auto", "cpu") and not torch.cuda.is_available()
        return MOST_SIDE_BY_SIDE if plain and on_cpu else 1
