"""An experiment's result, and its provenance. Reports, MLflow and the gate read these."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from affetto.config import Settings
from affetto.data.manifest import Origin
from affetto.evaluation.metrics import stored_as
from affetto.evaluation.protocols import KEPT_APART, SplitSettings
from affetto.evaluation.space import parse_model
from affetto.features.base import Features, parse_features
from affetto.files import digest, read_csv, read_json
from affetto.models.base import Model

TEXT_COLUMNS = ["clip", "speaker", "label", "predicted", "gender", "audio", "corpus"]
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
    classes: list[str]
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
    def features(self) -> Features:
        return parse_features(self.parameters["features"], self.experiment)

    @property
    def model(self) -> Model:
        """With the first value of each searched setting."""
        return parse_model(self.parameters["model"], self.experiment)[0]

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
    A search adds its choices as `metrics["search"]`, and several seeds add `metrics["seeds"]`.
    """

    provenance: Provenance
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    curves: pd.DataFrame  # empty for a model without epochs
    details: list[dict[str, Any]]  # of each tested fold's fit

    notes: list[str] = field(default_factory=list)  # on which clips were scored

    def __repr__(self) -> str:
        score, low, high = (100 * self.metrics[name] for name in ("uar", "uar_low", "uar_high"))
        about = [f"{len(self.predictions):,} clips", *self.provenance.caveats]
        if seeds := self.metrics.get("seeds"):
            mean, sd = 100 * seeds["mean"], 100 * seeds["sd"]
            spread = (
                "all gave the same answers"
                if seeds["identical"]
                else f"mean {mean:.1f}, SD {sd:.1f}"
            )
            about.append(f"the first of {len(seeds['scores'])} seeds ({spread})")
        return f"{self.name}: UAR {score:.1f}% ({low:.1f} to {high:.1f}), on {'; '.join(about)}"

    @property
    def name(self) -> str:
        return self.provenance.experiment

    @classmethod
    def read(cls, provenance: Path, details: Path, metrics: Path, rows: Path, curves: Path) -> Self:
        record = Provenance(**read_json(provenance))
        by = record.parameters.get("split", {}).get("by", ())
        return cls(
            record,
            read_json(metrics),
            read_csv(rows, [*TEXT_COLUMNS, *map(stored_as, by)]),
            pd.read_csv(curves),
            read_json(details),
        )
