"""An experiment's result, and its provenance. Reports, MLflow and the gate read these."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from affetto.config import Settings
from affetto.data.manifest import Origin
from affetto.evaluation.metrics import stored_as
from affetto.evaluation.protocols import HEARD_BEFORE, KEPT_APART, SplitSettings
from affetto.evaluation.space import parse_model
from affetto.evaluation.tasks import Task, task_of
from affetto.features.base import Features, parse_features
from affetto.files import digest, read_csv, read_json
from affetto.models.base import Model

TEXT_COLUMNS = ["clip", "speaker", "gender", "audio", "corpus"]
LABELS = ["label", "predicted"]
CURVE_COLUMNS = [
    "fold",
    "epoch",
    "train_loss",
    "train_accuracy",
    "validation_loss",
    "validation_accuracy",
]
ORIGIN_DEFAULTS = {"cast": "", "credit": "", "licence": "", "acted": None, "demo": False}


class Provenance(Settings):
    """What went into an experiment. It is known before training, and holds no run id or time."""

    experiment: str
    # With defaults filled in: seed, inner_folds, model, features, split and augmentation.
    parameters: dict[str, Any]
    data: dict[str, str]  # hashes of the clips, the split and the features
    code: str  # a hash of the code that trains
    classes: list[str]  # none, for regression
    origins: list[Origin]
    protocol: str  # as in the split, or what it became for lack of speakers to hold out

    @property
    def key(self) -> str:
        """Stored runs are found by this, so a field added with a default must not change it."""
        fields = self.model_dump(mode="json", exclude_defaults=True)
        return digest(fields | {"origins": [ORIGIN_DEFAULTS | x for x in fields["origins"]]})

    @property
    def split(self) -> SplitSettings:
        return SplitSettings(**{"clips": "", **self.parameters.get("split", {})})

    @property
    def task(self) -> Task:
        return task_of(self.split, self.classes)

    @property
    def features(self) -> Features:
        return parse_features(self.parameters["features"], self.experiment)

    @property
    def model(self) -> Model:
        """With the first value of each searched setting."""
        return parse_model(self.parameters["model"], self.experiment)[0]

    @property
    def start(self) -> str:
        """The built-in model that it starts from, if any."""
        return self.parameters["model"].get("start", "")

    @property
    def full_protocol(self) -> str:
        """Only results that agree in this can be compared."""
        heard = self.protocol == HEARD_BEFORE
        return f"{self.protocol} ({self.split.protocol})" if heard else self.protocol

    @property
    def leaky(self) -> bool:
        return self.protocol.startswith("leaky-")

    @property
    def unseen_speakers(self) -> bool:
        return "speaker" in KEPT_APART.get(self.protocol, ())

    @property
    def demo(self) -> bool:
        return any(origin.demo for origin in self.origins)

    @property
    def tested_folds(self) -> int | None:
        """How many, if not all."""
        return self.split.tested

    @property
    def caveats(self) -> list[str]:
        """To be shown wherever a figure of the experiment is."""
        marks = {
            "demo, on generated speech": self.demo,
            "leaky protocol": self.leaky,
            "speakers seen in training": not self.unseen_speakers,
            f"tested on only {self.tested_folds} of its folds": self.tested_folds,
            "reduced size": self.parameters["model"].get("reduced", False),
        }
        return [mark for mark, applies in marks.items() if applies]


@dataclass(frozen=True, repr=False)
class Result:
    """Scores, with the predictions that they were computed from.

    `metrics` has `uar` with its 95% interval from `uar_low` to `uar_high`, `accuracy`, `macro_f1`,
    `recall` and more, all as fractions. `predictions` has a row for each tested clip.
    For regression it has `ccc`, `ccc_low`, `ccc_high`, `pearson`, `rmse` and more.
    A search adds its choices as `metrics["search"]`, and several seeds add `metrics["seeds"]`.
    """

    provenance: Provenance
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    curves: pd.DataFrame  # empty for a model without epochs
    details: list[dict[str, Any]]  # of each tested fold's fit

    notes: list[str] = field(default_factory=list)  # on which clips were scored

    def __repr__(self) -> str:
        measure = self.provenance.task.measure
        score, low, high = (
            measure.text(self.metrics[measure.name + x]) for x in ("", "_low", "_high")
        )
        about = [f"{len(self.predictions):,} clips", *self.provenance.caveats]
        if seeds := self.metrics.get("seeds"):
            mean, sd = measure.text(seeds["mean"]), measure.text(seeds["sd"])
            spread = "all gave the same answers" if seeds["identical"] else f"mean {mean}, SD {sd}"
            about.append(f"the first of {len(seeds['scores'])} seeds ({spread})")
        figures = f"{measure.title} {score}{measure.unit} ({low} to {high})"
        return f"{self.name}: {figures}, on {'; '.join(about)}"

    @property
    def name(self) -> str:
        return self.provenance.experiment

    @classmethod
    def read(cls, provenance: Path, details: Path, metrics: Path, rows: Path, curves: Path) -> Self:
        record = Provenance(**read_json(provenance))
        by = record.parameters.get("split", {}).get("by", ())
        text = [*TEXT_COLUMNS, *map(stored_as, by), *LABELS * (record.task.dtype is str)]
        return cls(
            record,
            read_json(metrics),
            read_csv(rows, text),
            pd.read_csv(curves),
            read_json(details),
        )
