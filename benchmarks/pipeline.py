"""How long the usual three experiments make their user wait, from the first run on.

Run as `python benchmarks/pipeline.py RAVDESS_FOLDER`.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from timing import BENCH, emptied, fresh_workspace, publish, timed

from affetto.commands.presets import USUAL
from affetto.commands.stage import tune_process
from affetto.config import parse_kind
from affetto.corpora.manifest import read_manifest
from affetto.evaluation.loop import Experiment, cross_validate
from affetto.evaluation.splits import read_split
from affetto.files import read_json
from affetto.models import KINDS
from affetto.models.base import Picked
from affetto.shards import Shards
from affetto.stages.params import edit_params, read_params
from affetto.workspace import Workspace

CHANGES = [("whisper", "learning_rate", 0.05), ("compare-svm", "c", 0.003)]
Rows = Iterator[list[str]]


def fitting_seconds(workspace: Workspace, name: str) -> float:
    """In the model's `fit` alone: with no imports, scoring, calibration or writing."""
    import sklearn.svm  # noqa: F401

    import affetto.models.head_torch
    import affetto.models.selection  # noqa: F401

    experiment = Experiment(**read_params(workspace).experiments[name])
    model, features = (
        parse_kind(KINDS, experiment.model, name),
        workspace.features(experiment.features),
    )
    split, fit, spent = read_split(workspace.split(experiment.split)), type(model).fit, []
    plan = split.plan(read_manifest(features))
    inputs = Picked(Shards.of(features), list(plan.rows["audio"]))

    def clocked(*arguments):
        start, fitted = time.perf_counter(), fit(*arguments)
        spent.append(time.perf_counter() - start)
        return fitted

    with patch.object(type(model), "fit", clocked), TemporaryDirectory() as scratch:
        cross_validate(experiment, model, plan, split.classes, inputs, scratch=Path(scratch))
    return sum(spent)


def first_run(workspace: Workspace, ravdess: Path) -> Rows:
    root = workspace.root
    cold = timed(root, "affetto", "run", "--or-demo", "--promote", "whisper", RAVDESS=str(ravdess))
    disk = int(subprocess.check_output(["du", "-sk", root]).split()[0]) * 1024 / 1e9
    yield ["What `make run` runs, from cold caches", f"{cold}, {disk:.1f} GB of disk"]
    yield from ([f"Of that, `{name}`", f"{seconds:.1f} s"] for name, seconds in cold.stages.items())
    yield ["The same with nothing to do", timed(root, "affetto", "run", "--promote", "whisper")]
    yield ["`dvc repro` with nothing to do", timed(root, "dvc", "repro")]


def tracking(root: Path) -> Rows:
    yield [
        "The gate: `affetto promote compare-svm`",
        timed(root, "affetto", "promote", "compare-svm"),
    ]
    yield ["`affetto lineage`", timed(root, "affetto", "lineage")]
    yield ["`affetto sync` with nothing to do", timed(root, "affetto", "sync")]
    (root / "mlflow.db").unlink()
    shutil.rmtree(root / "mlruns")
    yield ["`affetto sync` of all three to a new database", timed(root, "affetto", "sync")]


def changes(workspace: Workspace) -> Rows:
    for name, setting, value in CHANGES:
        with edit_params(workspace) as params:
            params["experiments"][name]["model"][setting] = value
        whole, fitting = timed(workspace.root, "dvc", "repro"), fitting_seconds(workspace, name)
        parts = f"{fitting:.1f} s of fitting and {whole.seconds - fitting:.1f} s beyond it"
        yield [f"A changed `{setting}` of `{name}`, to the new report", f"{whole}: {parts}"]


def others(ravdess: Path) -> Rows:
    plain = fresh_workspace("float32", "whisper-base")
    run = timed(plain.root, "dvc", "repro", RAVDESS=str(ravdess), AFFETTO_FLOAT32="1")
    uar = read_json(plain.metrics("whisper-base"))["uar"]
    yield ["`whisper-base` in float32, from cold caches", f"{run}, {100 * uar:.1f}% UAR"]
    yield ["`affetto init`", timed(BENCH, "affetto", "init", emptied("demo"))]
    yield ["What `make demo` runs", timed(BENCH, "affetto", "demo", emptied("demo"))]


if __name__ == "__main__":
    tune_process()
    corpus, usual = Path(sys.argv[1]).resolve(), fresh_workspace("usual", *USUAL)
    rows = [*first_run(usual, corpus), *tracking(usual.root), *changes(usual), *others(corpus)]
    publish("pipeline", ["Work", "Time and memory"], rows)
