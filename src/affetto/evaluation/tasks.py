"""A task owns the target: its labels or ratings, the examples, the calibration and the metrics.

Cross-validation, evaluation and the reports ask the task, and are the same for both of them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from affetto.config import suggest
from affetto.data.labels import label_key, spelt_as
from affetto.data.manifest import Manifest
from affetto.data.raters import VOTES, single_ratings, vote_counts
from affetto.errors import UserError
from affetto.evaluation.agreement import rating_agreement, vote_agreement
from affetto.evaluation.concordance import ccc_by, rating_metrics, rating_scores
from affetto.evaluation.measures import CCC, UAR, Measure
from affetto.evaluation.metrics import INTERVAL, Scores, class_scores, compute_metrics, uar, uar_by
from affetto.evaluation.protocols import SplitSettings, rated, task_labels
from affetto.models.base import Examples, Model, RatedExamples
from affetto.models.calibration import (
    Calibrated,
    CalibratedClassifier,
    CalibratedRegressor,
    ModelOutputs,
    rescaling,
)


@dataclass(frozen=True)
class Task(ABC):
    settings: SplitSettings
    classes: list[str]

    measure: ClassVar[Measure]
    calibrated: ClassVar[type[Calibrated]]
    dtype: ClassVar[type]  # of the columns `label` and `predicted`
    kinds: ClassVar[str]  # what differing labels are called

    @property
    def target(self) -> str:
        """The rated column. It is empty for classification."""
        return self.settings.target

    @property
    @abstractmethod
    def does(self) -> str:
        """What a model of this task does, in a few words."""

    @abstractmethod
    def check(self, model: Model, where: str) -> None:
        """Refuse a model that cannot learn this task."""

    @abstractmethod
    def labelled(self, clips: Manifest, emotions: list[str] | None, name: str) -> Manifest:
        """The clips of any corpus that the model `name` can be scored on, with their `label`."""

    @abstractmethod
    def examples(
        self, rows: Manifest, inputs: Sequence[np.ndarray], model: Model, **more: Any
    ) -> Examples:
        """`more` has the fields that do not depend on the target."""

    @abstractmethod
    def answerable(self, trained: np.ndarray, tested: np.ndarray) -> np.ndarray:
        """Which of the tested labels a model could give, having been trained on those."""

    @abstractmethod
    def criterion(self, labels: np.ndarray, logits: np.ndarray) -> float:
        """The score by which a search picks a candidate, from its inner folds. More is better."""

    @abstractmethod
    def answers(self, rows: Manifest, fitted: Any, outputs: ModelOutputs) -> tuple[Scores, Scores]:
        """Columns of predictions: the answers, and then what calibration adds."""

    @abstractmethod
    def metrics(self, rows: pd.DataFrame, by: Iterable[str] = ()) -> Scores: ...

    @abstractmethod
    def scores(self, rows: pd.DataFrame) -> Scores:
        """The few metrics that are given for each value of a column."""

    @abstractmethod
    def score_by(self, rows: pd.DataFrame, column: str) -> dict[str, float]: ...

    @abstractmethod
    def agreement(self, predictions: pd.DataFrame, clips: Manifest) -> Scores:
        """Of the raters, for these clips in the order of the predictions. Empty without raters."""

    def table(
        self, rows: Manifest, fold: int, fitted: Calibrated, outputs: ModelOutputs
    ) -> pd.DataFrame:
        """The predictions for these clips."""
        answers, calibration = self.answers(rows, fitted, outputs)
        flags = fitted.unfamiliar(outputs)
        columns = {"fold": fold, "label": rows["label"], **answers, **rows[["gender", "audio"]]}
        columns |= calibration | ({} if flags is None else {"unfamiliar": flags})
        return pd.concat([rows[["clip", "speaker"]], pd.DataFrame(columns, rows.index)], axis=1)

    def raters(self, predictions: pd.DataFrame, clips: Manifest) -> Scores:
        """What to add to the metrics, where the corpus keeps what each rater said."""
        own = clips.set_index("clip", drop=False).loc[predictions["clip"]]
        found = self.agreement(predictions, own.set_axis(predictions.index))
        return {"raters": found} if found else {}


class Classification(Task):
    measure, calibrated, dtype, kinds = UAR, CalibratedClassifier, str, "classes"

    @property
    def does(self) -> str:
        return "tells classes apart"

    def check(self, model: Model, where: str) -> None:
        """Every model classifies."""

    def labelled(self, clips: Manifest, emotions: list[str] | None, name: str) -> Manifest:
        labels = task_labels(clips, self.settings)
        labels = labels.where(labels.isin(self.classes), spelt_as(labels, self.classes))
        rows = clips.assign(label=labels)[labels.isin(self.classes)]
        rows = rows.assign(
            emotion=rows["label" if self.settings.labels == "emotion" else "emotion"]
        )
        rows = _of_emotions(rows, emotions, name)
        if rows.empty:
            raise UserError(f"The clips share no emotion with {name}.")
        return rows

    def examples(
        self, rows: Manifest, inputs: Sequence[np.ndarray], model: Model, **more: Any
    ) -> Examples:
        labels, classes = rows["label"].map(self.classes.index).to_numpy(), self.classes
        votes = self._shares(rows, labels) if getattr(model, "soft_labels", False) else None
        return Examples(
            inputs, labels, classes=len(classes), names=(*classes,), votes=votes, **more
        )

    def _votes(self, rows: Manifest) -> np.ndarray | None:
        return vote_counts(rows, self.classes, lambda votes: task_labels(votes, self.settings))

    def _shares(self, rows: Manifest, labels: np.ndarray) -> np.ndarray:
        """A clip with no vote for any of the classes keeps its label."""
        if (counts := self._votes(rows)) is None:
            raise UserError(
                f"`soft_labels` needs raters' votes for its classes, and {self.settings.clips} has "
                f"none. Give a column `{VOTES}` with cells such as anger|anger|fear."
            )
        counts[np.arange(len(rows)), labels] += ~counts.any(axis=1)
        return counts / counts.sum(axis=1, keepdims=True)

    def answerable(self, trained: np.ndarray, tested: np.ndarray) -> np.ndarray:
        return np.isin(tested, trained)

    def criterion(self, labels: np.ndarray, logits: np.ndarray) -> float:
        return uar(pd.DataFrame({"label": labels, "predicted": logits.argmax(axis=1)}))

    def answers(
        self, rows: Manifest, fitted: CalibratedClassifier, outputs: ModelOutputs
    ) -> tuple[Scores, Scores]:
        probabilities, classes = fitted.probabilities(outputs), self.classes
        answers = {"predicted": np.array(classes)[probabilities.argmax(axis=1)]}
        answers |= {
            f"p_{name}": p.round(6) for name, p in zip(classes, probabilities.T, strict=True)
        }
        if np.isnan(fitted.conformal_threshold):
            return answers, {}
        likely = fitted.likely(probabilities, fitted.unfamiliar(outputs))
        covered = likely[np.arange(len(rows)), rows["label"].map(classes.index)]
        return answers, {"set_size": likely.sum(axis=1), "covered": covered}

    def metrics(self, rows: pd.DataFrame, by: Iterable[str] = ()) -> Scores:
        return compute_metrics(rows, by)

    def scores(self, rows: pd.DataFrame) -> Scores:
        return class_scores(rows)

    def score_by(self, rows: pd.DataFrame, column: str) -> dict[str, float]:
        return uar_by(rows, column)

    def agreement(self, predictions: pd.DataFrame, clips: Manifest) -> Scores:
        if (counts := self._votes(clips)) is None:
            return {}
        return vote_agreement(counts, predictions["predicted"].map(self.classes.index).to_numpy())


class Regression(Task):
    measure, calibrated, dtype, kinds = CCC, CalibratedRegressor, float, "distinct ratings"

    @property
    def does(self) -> str:
        return f"rates {self.target}"

    def check(self, model: Model, where: str) -> None:
        soft = "`soft_labels` are votes for classes" * getattr(model, "soft_labels", False)
        # What starts from a built-in classifier is a classifier, whatever else a probe can do.
        start = "it starts from a built-in model of emotions" * hasattr(model, "start")
        if why := start or model.why_not_regress() or soft:
            raise UserError(
                f"{where} cannot learn {self.target}: {why}. A plain probe, head, SVM or network "
                "can, as in the presets whisper, compare-svm and cnn."
            )

    def labelled(self, clips: Manifest, emotions: list[str] | None, name: str) -> Manifest:
        rows = rated(clips, self.settings, " + ".join(clips["corpus"].unique()))
        if rows.empty:
            raise UserError(f"None of the clips has a rating of {self.target}, which {name} gives.")
        return _of_emotions(rows, emotions, name)

    def examples(
        self, rows: Manifest, inputs: Sequence[np.ndarray], model: Model, **more: Any
    ) -> Examples:
        self.check(model, "The model")
        return RatedExamples(inputs, rows["label"].to_numpy(float), classes=1, **more)

    def answerable(self, trained: np.ndarray, tested: np.ndarray) -> np.ndarray:
        return np.ones(len(tested), bool)

    def criterion(self, labels: np.ndarray, logits: np.ndarray) -> float:
        """After the correction of scale, or the search would pick whatever shrinks least."""
        gain, shift = rescaling(logits[:, 0], labels)
        return CCC.of(pd.DataFrame({"label": labels, "predicted": gain * logits[:, 0] + shift}))

    def answers(
        self, rows: Manifest, fitted: CalibratedRegressor, outputs: ModelOutputs
    ) -> tuple[Scores, Scores]:
        values = fitted.values(outputs)
        answers = {"predicted": values.round(6)}
        if (intervals := fitted.intervals(values)) is None:
            return answers, {}
        low, high = intervals.T
        answers |= dict(zip(INTERVAL, intervals.T.round(6), strict=True))
        return answers, {"covered": rows["label"].between(low, high)}

    def metrics(self, rows: pd.DataFrame, by: Iterable[str] = ()) -> Scores:
        return rating_metrics(rows, by)

    def scores(self, rows: pd.DataFrame) -> Scores:
        return rating_scores(rows)

    def score_by(self, rows: pd.DataFrame, column: str) -> dict[str, float]:
        return ccc_by(rows, column)

    def agreement(self, predictions: pd.DataFrame, clips: Manifest) -> Scores:
        if (ratings := single_ratings(clips, self.target, predictions["label"])) is None:
            return {}
        return rating_agreement(ratings, predictions["predicted"].to_numpy())


def task_of(settings: SplitSettings, classes: Sequence[str] = ()) -> Task:
    return (Regression if settings.target else Classification)(settings, list(classes))


def _of_emotions(rows: Manifest, emotions: list[str] | None, name: str) -> Manifest:
    shared = dict.fromkeys(filter(None, rows["emotion"]))
    for emotion in emotions or []:
        if label_key(emotion) not in map(label_key, shared):
            raise UserError(
                f'"{emotion}" is not an emotion that the clips share with {name}. '
                f"Those are: {', '.join(shared) or 'none'}.{suggest(emotion, shared)}"
            )
    keys = list(map(label_key, emotions or ()))
    return rows[rows["emotion"].map(label_key).isin(keys)] if emotions else rows
