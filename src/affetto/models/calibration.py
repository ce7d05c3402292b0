"""Calibration: temperature scaling, conformal sets and an out-of-distribution (OOD) threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from affetto.errors import UserError
from affetto.models.adaptation import OffsetModel
from affetto.models.base import Model, Weights
from affetto.parallel import one_blas_thread
from affetto.shards import write_arrays

COVERAGE = 0.9
OOD_RATE = 0.03  # of unseen speakers' clips from the training corpus
# What the temperature gains, as a multiple of itself, from the OOD threshold to the highest score.
# It was set on six corpora that a probe for RAVDESS had not met.
DOUBT = 2.0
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
class CalibratedClassifier:
    model: Model
    weights: Weights
    temperature: float = 1.0
    conformal_threshold: float = np.nan  # the probability from which an emotion is in the 90% set
    ood_threshold: float = np.nan
    doubt: float = 0.0
    offsets: OffsetModel | None = None
    allowed: np.ndarray | None = None  # a mask of the classes that it may answer with

    @one_blas_thread()
    def outputs(self, inputs: Sequence[np.ndarray]) -> ModelOutputs:
        model, weights, parts = self.model, self.weights, []
        for start in range(0, len(inputs), BATCH_CLIPS):
            batch = [np.asarray(x, np.float32) for x in inputs[start : start + BATCH_CLIPS]]
            parts.append(
                ModelOutputs(model.logits(weights, batch), model.ood_score(weights, batch))
            )
        return ModelOutputs.joined(parts)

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

    def unfamiliar(self, outputs: ModelOutputs) -> np.ndarray | None:
        return None if np.isnan(self.ood_threshold) else outputs.ood_score > self.ood_threshold

    def adapted(
        self, inputs: Sequence[np.ndarray], labels: np.ndarray | None = None
    ) -> "CalibratedClassifier":
        """For one speaker, from clips of theirs. A label of -1 is unknown, as all are if None."""
        if not self.model.adaptable:
            raise UserError(f"A model of the kind `{self.model.kind}` cannot adapt to a speaker.")
        outputs = self.outputs(inputs)
        offsets = self.offsets or OffsetModel.usual(outputs.logits.shape[1], self.temperature)
        labels = np.full(len(inputs), -1) if labels is None else labels
        offset = offsets.offset(outputs.logits, labels, self._fading(outputs, DOUBT).mean())
        return replace(self, weights=self.weights | {"bias": self.weights["bias"] - offset})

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
        numbers = [self.temperature, self.conformal_threshold, self.ood_threshold, self.doubt]
        arrays = {"calibration": np.array(numbers)}
        if self.offsets:
            arrays |= {f"offsets.{name}": np.array(x) for name, x in vars(self.offsets).items()}
        write_arrays(self.weights | arrays, path)

    @classmethod
    def load(cls, model: Model, path: Path) -> "CalibratedClassifier":
        weights, offsets = load_file(path), None
        if "offsets.means" in weights:
            offsets = OffsetModel(
                weights.pop("offsets.means"), weights.pop("offsets.variance").item()
            )
        return replace(cls(model, weights, *weights.pop("calibration").tolist()), offsets=offsets)


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits.astype(float) - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
