"""What a trained experiment leaves in the workspace. Reports, MLflow and the gate read this."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from affetto.config import Settings
from affetto.corpora.manifest import Origin
from affetto.files import read_json, whole, write_json
from affetto.workspace import Workspace

TEXT_COLUMNS = ["clip", "speaker", "label", "predicted", "gender", "audio"]
CURVE_COLUMNS = [
    "fold",
    "epoch",
    "train_loss",
    "train_accuracy",
    "validation_loss",
    "validation_accuracy",
]


class Record(Settings):
    """What went into an experiment. It is known before training, and holds no run id or time."""

    experiment: str
    # With defaults filled in: seed, inner_folds, model, features, split and augmentation.
    parameters: dict[str, Any]
    data: dict[str, str]  # hashes of the clips, the split and the features
    code: str  # a hash of the code that trains
    classes: list[str]
    origins: list[Origin]
    protocol: str  # as in the split, or `clips` where the speakers are unknown

    @property
    def leaky(self) -> bool:
        return self.protocol.startswith("leaky-")

    @property
    def unseen_speakers(self) -> bool:
        return self.protocol.startswith("speakers")

    @property
    def demo(self) -> bool:
        return any(origin.demo for origin in self.origins)

    @property
    def caveats(self) -> list[str]:
        """To be shown wherever a figure of the experiment is."""
        marks = {
            "demo, on generated speech": self.demo,
            "leaky protocol": self.leaky,
            "speakers seen in training": not self.unseen_speakers,
            "reduced size": self.parameters["model"].get("reduced", False),
        }
        return [mark for mark, applies in marks.items() if applies]


@dataclass(frozen=True)
class Result:
    record: Record
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    curves: pd.DataFrame  # empty for a model without epochs
    details: list[dict[str, Any]]  # of each tested fold's fit

    @property
    def name(self) -> str:
        return self.record.experiment


def read_predictions(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=dict.fromkeys(TEXT_COLUMNS, str), keep_default_na=False)


def read_result(workspace: Workspace, experiment: str) -> Result:
    return Result(
        Record(**read_json(workspace.fits(experiment) / "record.json")),
        read_json(workspace.metrics(experiment)),
        read_predictions(workspace.predictions(experiment)),
        pd.read_csv(workspace.curves(experiment)),
        read_json(workspace.fits(experiment) / "details.json"),
    )


def read_evaluations(
    workspace: Workspace, names: Iterable[str], experiment: str | None = None
) -> dict[str, dict[str, Any]]:
    """Those of these that have been run and, if an experiment is given, are of that one."""
    paths = {name: workspace.evaluation(name) for name in names}
    found = {name: read_json(path) for name, path in paths.items() if path.exists()}
    return {name: one for name, one in found.items() if experiment in (None, one["experiment"])}


def write_reports(workspace: Workspace, result: Result) -> None:
    write_json(workspace.metrics(result.name), result.metrics)
    tables = {workspace.predictions: result.predictions, workspace.curves: result.curves}
    for place, table in tables.items():
        with whole(place(result.name)) as draft:
            table.to_csv(draft, index=False)
