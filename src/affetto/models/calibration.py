"""Calibration: temperature scaling, conformal sets and an out-of-distribution (OOD) threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from affetto.models.base import Model, Weights
from affetto.parallel import one_blas_thread
from affetto.shards import write_arrays

COVERAGE = 0.9
OOD_RATE = 0.03  # of unseen speakers' clips from the training corpus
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
        logits = outputs.logits / self.temperature
        return softmax(logits if self.allowed is None else np.where(self.allowed, logits, -np.inf))

    def likely(
        self, probabilities: np.ndarray, unfamiliar: np.ndarray | bool | None = None
    ) -> np.ndarray:
        """Which classes are in the set that holds the true one nine times in ten."""
        top = probabilities.max(axis=-1, keepdims=True)
        return probabilities >= np.fmin(self.conformal_threshold, top)

    def unfamiliar(self, outputs: ModelOutputs) -> np.ndarray | None:
        return None if np.isnan(self.ood_threshold) else outputs.ood_score > self.ood_threshold

    def adapted(
        self, inputs: Sequence[np.ndarray], labels: np.ndarray | None = None
    ) -> "CalibratedClassifier":
        """For one speaker, from clips of theirs. A label of -1 is unknown, as all are by default."""
        probabilities = self.probabilities(self.outputs(inputs))
        return replace(self, weights=self.model.adapted(self.weights, inputs, probabilities))

    def calibrated(self, outputs: ModelOutputs, labels: np.ndarray) -> "CalibratedClassifier":
        """`outputs` are of clips whose speakers had been held out of their model's training."""
        from scipy.optimize import minimize_scalar

        clips, logits = np.arange(len(labels)), outputs.logits
        # Platt's softened targets: a few clips that are all right prove no certainty.
        doubt = 1 / (len(labels) + 2)

        def nll(log_temperature: float) -> float:
            logs = np.log(softmax(logits / np.exp(log_temperature)) + 1e-12)
            return -((1 - doubt) * logs[clips, labels].mean() + doubt * logs.mean())

        temperature = np.exp(minimize_scalar(nll, bounds=(-6, 4), method="bounded").x)
        fitted = replace(
            self,
            temperature=temperature,
            ood_threshold=np.quantile(outputs.ood_score, 1 - OOD_RATE),
        )
        probabilities = fitted.probabilities(outputs)
        # The likeliest class is always in the set, so only the other clips can fall outside it.
        needed = np.where(probabilities.argmax(axis=1) == labels, 1, probabilities[clips, labels])
        may_miss = int((1 - COVERAGE) * (len(labels) + 1))
        return replace(
            fitted, conformal_threshold=np.sort(needed)[may_miss - 1] if may_miss else 0.0
        )

    def save(self, path: Path) -> None:
        calibration = np.array([self.temperature, self.conformal_threshold, self.ood_threshold])
        write_arrays(self.weights | {"calibration": calibration}, path)

    @classmethod
    def load(cls, model: Model, path: Path) -> "CalibratedClassifier":
        weights = load_file(path)
        calibration = weights.pop("calibration").tolist()
        return cls(model, weights, *calibration)


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits.astype(float) - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
