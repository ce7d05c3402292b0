"""Calibration on held-out speakers, with an out-of-distribution (OOD) threshold for either task.

A classifier gets temperature scaling and conformal sets. A regressor gets its scale corrected, and
conformal prediction intervals.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from affetto.errors import UserError
from affetto.models.adaptation import OffsetModel
from affetto.models.base import Examples, LazyArrays, Model, RatedExamples, Weights
from affetto.parallel import one_blas_thread
from affetto.shards import write_arrays

COVERAGE = 0.9
OOD_RATE = 0.03  # of unseen speakers' clips from the training corpus
# What the temperature gains, as a multiple of itself, from the OOD threshold to the highest score.
# It was set on six corpora that a probe for RAVDESS had not met.
DOUBT = 2.0
# Of a recording that nobody has cut into clips, at least this share is taken to be ordinary speech.
ORDINARY_SHARE = 1 / 3
# The numbers in a file of weights, in order, for a classifier and for a regressor.
CALIBRATION = ("temperature", "conformal_threshold", "ood_threshold", "doubt")
SCALING = ("gain", "shift", "lowest", "highest", "reach", "ood_threshold")
OWN_SCALE = "own_scale"  # among a regressor's weights: a gain and a shift from its training clips
SCALING_CLIPS = 1000
BATCH_CLIPS = 64  # of an encoder's embeddings, about what the processor's cache holds


@dataclass(frozen=True)
class ModelOutputs:
    """What a model makes of some clips, before calibration."""

    logits: np.ndarray
    ood_score: np.ndarray  # NaN where the model cannot tell

    @classmethod
    def joined(cls, parts: Sequence["ModelOutputs"]) -> "ModelOutputs":
        return cls(
            *(np.concatenate(x) for x in zip(*(vars(p).values() for p in parts), strict=True))
        )


@dataclass(frozen=True)
class Fitted:
    """A model with its weights."""

    model: Model
    weights: Weights
    ood_threshold: float = field(default=np.nan, kw_only=True)
    # The part of its inputs that it was fitted on, if not all: the layers that a search chose.
    reads: Callable[[Sequence[np.ndarray]], Sequence[np.ndarray]] | None = field(
        default=None, kw_only=True
    )

    @one_blas_thread()
    def outputs(self, inputs: Sequence[np.ndarray]) -> ModelOutputs:
        model, weights, parts = self.model, dict(self.weights), []
        gain, shift = weights.pop(OWN_SCALE, (1, 0))
        inputs = self.reads(inputs) if self.reads else inputs
        for start in range(0, len(inputs), BATCH_CLIPS):
            batch = [np.asarray(x, np.float32) for x in inputs[start : start + BATCH_CLIPS]]
            logits = gain * model.logits(weights, batch) + shift
            parts.append(ModelOutputs(logits, model.ood_score(weights, batch)))
        return ModelOutputs.joined(parts)

    def unfamiliar(self, outputs: ModelOutputs) -> np.ndarray | None:
        return None if np.isnan(self.ood_threshold) else outputs.ood_score > self.ood_threshold


@dataclass(frozen=True)
class CalibratedClassifier(Fitted):
    temperature: float = 1.0
    conformal_threshold: float = np.nan  # the probability from which an emotion is in the 90% set
    doubt: float = 0.0
    offsets: OffsetModel | None = None
    everyday: np.ndarray | None = None  # what each class's log-odds gain in an uncut recording
    allowed: np.ndarray | None = None  # a mask of the classes that it may answer with

    def probabilities(self, outputs: ModelOutputs) -> np.ndarray:
        temperature = self.temperature * self._fading(outputs, self.doubt)
        logits = outputs.logits / temperature[:, None]
        return softmax(logits if self.allowed is None else np.where(self.allowed, logits, -np.inf))

    def _fading(self, outputs: ModelOutputs, doubt: float) -> np.ndarray:
        """How many times less each clip's logits tell than those of a familiar clip."""
        excess = (outputs.ood_score - self.ood_threshold) / max(1 - self.ood_threshold, 1e-6)
        return 1 + doubt * np.nan_to_num(excess).clip(0, 1)

    def likely(
        self, probabilities: np.ndarray, unfamiliar: np.ndarray | bool | None = None
    ) -> np.ndarray:
        """Which classes are in the set that holds the true one nine times in ten."""
        ranked = -np.sort(-probabilities)
        least = np.fmin(self.conformal_threshold, ranked[..., 0])
        if self.doubt and unfamiliar is not None:
            # The threshold holds for familiar clips. For others, the probabilities must add up.
            enough = np.where(ranked.cumsum(axis=-1) >= COVERAGE, ranked, 0).max(axis=-1)
            least = np.where(unfamiliar, np.fmin(least, enough), least)
        return probabilities >= least[..., None]

    def adapted(
        self,
        inputs: Sequence[np.ndarray],
        labels: np.ndarray | None = None,
        neutral: int | None = None,
    ) -> "CalibratedClassifier":
        """For one speaker, from clips of theirs. A label of -1 is unknown, as all are if None.

        `neutral` is the number of that class, if there is one.
        """
        if not self.model.adaptable:
            raise UserError(f"A model of the kind `{self.model.kind}` cannot adapt to a speaker.")
        outputs = self.outputs(inputs)
        offsets = self.offsets or OffsetModel.usual(outputs.logits.shape[1], self.temperature)
        labels = np.full(len(inputs), -1) if labels is None else labels
        offset = offsets.offset(
            outputs.logits, labels, self._fading(outputs, DOUBT).mean(), neutral
        )
        # The everyday prior makes up for unknown voices, and this one is known.
        bias = self.weights["bias"] - offset
        return replace(self, weights=self.weights | {"bias": bias}, everyday=None)

    def with_everyday_prior(
        self, outputs: ModelOutputs, labels: np.ndarray, weights: np.ndarray, ordinary: np.ndarray
    ) -> "CalibratedClassifier":
        """A prior for held-out clips of which the `ordinary` ones make up their usual share."""
        shares = np.where(ordinary, ORDINARY_SHARE, 1 - ORDINARY_SHARE)
        weights = shares * weights / np.bincount(ordinary, weights)[ordinary.astype(int)]
        probabilities = self.probabilities(outputs)
        odds = np.ones(probabilities.shape[1])
        wanted = np.bincount(labels, weights, len(odds))
        for _ in range(100):  # iterative scaling, which ends at the greatest likelihood
            given = (weights / (probabilities @ odds)) @ probabilities * odds
            odds *= np.where(wanted > 0, wanted / given, 1)
        return replace(self, everyday=np.log(odds / odds.max()))

    def in_recordings(self) -> "CalibratedClassifier":
        """For utterances cut from a recording, which have far less emotion than a corpus."""
        if self.everyday is None:
            return self
        bias = self.weights["bias"] + self.temperature * self.everyday
        return replace(self, weights=self.weights | {"bias": bias}, everyday=None)

    def calibrated(
        self,
        outputs: ModelOutputs,
        labels: np.ndarray,
        speakers: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> "CalibratedClassifier":
        """`outputs` are of clips whose speakers had been held out of their model's training."""
        from scipy.optimize import minimize_scalar

        clips, logits = np.arange(len(labels)), outputs.logits
        weights = np.ones(len(labels)) if weights is None else weights / weights.mean()
        # Platt's softened targets: a few clips that are all right prove no certainty.
        softening = 1 / (len(labels) + 2)

        def nll(log_temperature: float) -> float:
            logs = np.log(softmax(logits / np.exp(log_temperature)) + 1e-12)
            return -weights @ (
                (1 - softening) * logs[clips, labels] + softening * logs.mean(axis=1)
            )

        temperature = np.exp(minimize_scalar(nll, bounds=(-6, 4), method="bounded").x)
        adaptable = self.model.adaptable and speakers is not None
        fitted = replace(
            self,
            temperature=temperature,
            ood_threshold=np.quantile(outputs.ood_score, 1 - OOD_RATE),
            doubt=DOUBT,
            offsets=OffsetModel.fit(logits, labels, np.asarray(speakers), weights)
            if adaptable
            else None,
        )
        probabilities = fitted.probabilities(outputs)
        # The likeliest class is always in the set, so only the other clips can fall outside it.
        needed = np.where(probabilities.argmax(axis=1) == labels, 1, probabilities[clips, labels])
        order = np.argsort(needed)
        may_miss = needed[order][weights[order].cumsum() <= (1 - COVERAGE) * (len(labels) + 1)]
        return replace(fitted, conformal_threshold=may_miss.max(initial=0.0))

    def save(self, path: Path) -> None:
        numbers = [getattr(self, name) for name in CALIBRATION]
        arrays = {"calibration": np.array(numbers)}
        if self.offsets:
            arrays |= {f"offsets.{name}": np.array(x) for name, x in vars(self.offsets).items()}
        if self.everyday is not None:
            arrays["everyday"] = self.everyday
        write_arrays(self.weights | arrays, path)

    @classmethod
    def load(cls, model: Model, path: Path) -> "CalibratedClassifier":
        weights, offsets = load_file(path), None
        if "offsets.means" in weights:
            offsets = OffsetModel(
                weights.pop("offsets.means"), weights.pop("offsets.variance").item()
            )
        numbers = zip(CALIBRATION, weights.pop("calibration").tolist(), strict=False)
        everyday = weights.pop("everyday", None)
        return cls(model, weights, **dict(numbers), offsets=offsets, everyday=everyday)


@dataclass(frozen=True)
class CalibratedRegressor(Fitted):
    gain: float = 1.0
    shift: float = 0.0
    lowest: float = -np.inf  # of the ratings
    highest: float = np.inf
    reach: float = np.nan  # from a value to either end of its 90% interval

    def values(self, outputs: ModelOutputs) -> np.ndarray:
        values = self.gain * outputs.logits[:, 0].astype(float) + self.shift
        return values.clip(self.lowest, self.highest)

    def intervals(self, values: np.ndarray) -> np.ndarray | None:
        """Clips by their low and high ends, which hold the rating nine times in ten."""
        if np.isnan(self.reach):
            return None
        return (values[:, None] + [-self.reach, self.reach]).clip(self.lowest, self.highest)

    def calibrated(
        self,
        outputs: ModelOutputs,
        labels: np.ndarray,
        speakers: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> "CalibratedRegressor":
        """`outputs` are of clips whose speakers had been held out of their model's training."""
        weights = np.ones(len(labels)) if weights is None else weights / weights.mean()
        gain, shift = rescaling(outputs.logits[:, 0], labels, weights)
        fitted = replace(
            self,
            gain=gain,
            shift=shift,
            lowest=labels.min(),
            highest=labels.max(),
            ood_threshold=np.quantile(outputs.ood_score, 1 - OOD_RATE),
        )
        errors = np.abs(fitted.values(outputs) - labels)
        order = np.argsort(-errors)
        may_miss = errors[order][
            weights[order].cumsum() <= (1 - COVERAGE) * (len(labels) + 1) + 1e-9
        ]
        return replace(fitted, reach=may_miss.min(initial=np.ptp(labels)))

    def save(self, path: Path) -> None:
        numbers = [getattr(self, name) for name in SCALING]
        write_arrays(self.weights | {"calibration": np.array(numbers)}, path)

    @classmethod
    def load(cls, model: Model, path: Path) -> "CalibratedRegressor":
        weights = load_file(path)
        numbers = zip(SCALING, weights.pop("calibration").tolist(), strict=True)
        return cls(model, weights, **dict(numbers))


Calibrated = CalibratedClassifier | CalibratedRegressor


def with_own_scale(model: Model, weights: Weights, train: Examples) -> Weights:
    """A regressor's weights, so that its values for its training clips spread as their ratings do.

    A fit on fewer clips shrinks more, so a gain from inner folds alone would overshoot.
    """
    if not isinstance(train, RatedExamples):
        return weights
    rows = np.sort(np.random.default_rng(0).permutation(len(train.labels))[:SCALING_CLIPS])
    values = Fitted(model, weights).outputs(LazyArrays(train.inputs, rows)).logits[:, 0]
    return weights | {OWN_SCALE: np.array(rescaling(values, train.labels[rows]))}


def rescaling(
    values: np.ndarray, ratings: np.ndarray, weights: np.ndarray | None = None
) -> tuple[float, float]:
    """The gain and the shift that give the values the mean and the variance of the ratings.

    A penalised model shrinks towards the mean. Of all straight lines, this has the highest CCC.
    """
    both = np.stack([values, ratings])
    (own, shared), (_, wanted) = np.cov(both, aweights=weights, ddof=0)
    # Values that do not rise with the ratings are noise, which is not worth magnifying.
    gain = np.sqrt(wanted / own) if shared > 1e-9 * wanted > 0 else 1.0
    given, mean = np.average(both, axis=1, weights=weights)
    return float(gain), float(mean - gain * given)


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits.astype(float) - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
