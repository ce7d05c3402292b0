"""A fitted model with its calibration. The evaluation and a bundle both answer through this."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from affetto.models.base import Model, Weights
from affetto.shards import write_arrays

COVERAGE = 0.9
FLAGGED = 0.03  # of unseen speakers' clips from the training corpus
BATCH_CLIPS = 64  # of an encoder's summaries, about what the processor's cache holds


@dataclass(frozen=True)
class Outputs:
    """What a model makes of some clips, before calibration."""

    scores: np.ndarray
    novelty: np.ndarray  # NaN where the model cannot tell

    @classmethod
    def joined(cls, parts: Sequence["Outputs"]) -> "Outputs":
        return cls(
            *(np.concatenate(x) for x in zip(*(vars(p).values() for p in parts), strict=True))
        )


@dataclass(frozen=True)
class Fitted:
    model: Model
    weights: Weights
    temperature: float = 1.0
    least_likely: float = np.nan  # the probability from which an emotion is in the 90% set
    most_novel: float = np.nan

    def outputs(self, inputs: Sequence[np.ndarray]) -> Outputs:
        model, weights, parts = self.model, self.weights, []
        for start in range(0, len(inputs), BATCH_CLIPS):
            batch = [np.asarray(x, np.float32) for x in inputs[start : start + BATCH_CLIPS]]
            parts.append(Outputs(model.scores(weights, batch), model.novelty(weights, batch)))
        return Outputs.joined(parts)

    def probabilities(self, outputs: Outputs) -> np.ndarray:
        return softmax(outputs.scores / self.temperature)

    def likely(self, probabilities: np.ndarray) -> np.ndarray:
        """Which classes are in the set that holds the true one nine times in ten."""
        top = probabilities.max(axis=-1, keepdims=True)
        return probabilities >= np.fmin(self.least_likely, top)

    def unfamiliar(self, outputs: Outputs) -> np.ndarray | None:
        return None if np.isnan(self.most_novel) else outputs.novelty > self.most_novel

    def adapted(self, inputs: Sequence[np.ndarray]) -> "Fitted":
        probabilities = self.probabilities(self.outputs(inputs))
        return replace(self, weights=self.model.adapted(self.weights, inputs, probabilities))

    def calibrated(self, outputs: Outputs, labels: np.ndarray) -> "Fitted":
        """`outputs` are of clips whose speakers had been held out of their model's training."""
        from scipy.optimize import minimize_scalar

        clips, scores = np.arange(len(labels)), outputs.scores
        # Platt's softened targets: a few clips that are all right prove no certainty.
        doubt = 1 / (len(labels) + 2)

        def surprise(log_temperature: float) -> float:
            logs = np.log(softmax(scores / np.exp(log_temperature)) + 1e-12)
            return -((1 - doubt) * logs[clips, labels].mean() + doubt * logs.mean())

        temperature = np.exp(minimize_scalar(surprise, bounds=(-6, 4), method="bounded").x)
        fitted = replace(
            self, temperature=temperature, most_novel=np.quantile(outputs.novelty, 1 - FLAGGED)
        )
        probabilities = fitted.probabilities(outputs)
        # The likeliest class is always in the set, so only the other clips can fall outside it.
        needed = np.where(probabilities.argmax(axis=1) == labels, 1, probabilities[clips, labels])
        may_miss = int((1 - COVERAGE) * (len(labels) + 1))
        return replace(fitted, least_likely=np.sort(needed)[may_miss - 1] if may_miss else 0.0)

    def save(self, path: Path) -> None:
        calibration = np.array([self.temperature, self.least_likely, self.most_novel])
        write_arrays(self.weights | {"calibration": calibration}, path)

    @classmethod
    def load(cls, model: Model, path: Path) -> "Fitted":
        weights = load_file(path)
        calibration = weights.pop("calibration").tolist()
        return cls(model, weights, *calibration)


def softmax(scores: np.ndarray) -> np.ndarray:
    odds = np.exp(scores.astype(float) - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
