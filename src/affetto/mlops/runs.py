"""One MLflow run for each result, with all that it holds. MLflow's troubles never stop training."""

import json
import math
import os
import re
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag

from affetto.evaluation.metrics import confusion
from affetto.evaluation.results import CURVE_COLUMNS, Provenance, Result
from affetto.files import digest, write_csv, write_json
from affetto.inference.bundle import ABOUT
from affetto.mlops.model import log_bundle
from affetto.mlops.store import Store, attempt
from affetto.pipeline import git
from affetto.pipeline.results import read_result
from affetto.pipeline.running import process_tag
from affetto.pipeline.workspace import Workspace
from affetto.reporting.choices import choices
from affetto.reporting.figures import main_figure
from affetto.reporting.formatting import corpora, flatten, titled
from affetto.reporting.style import drawing, save

PREDICTIONS = "affetto.predictions"
DECIMALS = 6  # as in reports/curves

COMMIT = "mlflow.source.git.commit"
RECORD = "affetto.record"
# The UI shows a commit only beside a source.
SOURCE = {"mlflow.source.name": "affetto", "mlflow.source.type": "LOCAL"}
# A run that another machine left open for this long has lost its process.
ABANDONED_SECONDS = 2 * 24 * 3600


def predictions_hash(result: Result) -> str:
    return digest(result.predictions[["clip", "predicted"]].to_numpy().tolist())


def mlflow_name(name: str) -> str:
    """MLflow takes few signs in a name, and a user's label may hold any."""
    return re.sub(r"[^\w. -]", lambda sign: f"_{ord(sign[0]):x}", name)[:250]


def parameters(provenance: Provenance) -> dict[str, str]:
    flat = flatten({**provenance.parameters, "hash": {**provenance.data, "code": provenance.code}})
    return {mlflow_name(name): str(value) for name, value in flat.items()}


def log_provenance(store: Store, run: Run, provenance: Provenance, tags: dict[str, str]) -> None:
    about = {
        "experiment": provenance.experiment,
        "corpora": corpora(provenance),
        "protocol": provenance.protocol,
        "caveats": "; ".join(provenance.caveats) or "none",
    }
    store.client.log_batch(
        run.info.run_id,
        params=[Param(name, value) for name, value in parameters(provenance).items()],
        tags=[RunTag(name, value) for name, value in {**tags, **about}.items()],
    )
    place = json.dumps({"uri": "data/raw"})
    dataset = Dataset(corpora(provenance), digest(provenance.data), "local", place)
    store.client.log_inputs(run.info.run_id, [DatasetInput(dataset)])


def curve_points(run: Run, fold: int | None, curve: list[dict[str, float]]) -> list[Metric]:
    """One fold's curves or, with no fold, their mean."""
    suffix = "" if fold is None else f"/fold_{fold}"
    # MLflow drops a point that is logged again only if its time and its value are the same.
    return [
        Metric(
            name + suffix,
            float(np.round(float(value), DECIMALS)),
            run.info.start_time,
            int(row["epoch"]),
        )
        for row in curve
        for name, value in row.items()
        if name not in ("fold", "epoch") and value is not None and math.isfinite(value)
    ]


def log_curve(store: Store, run: Run, fold: int, curve: list[dict[str, float]]) -> None:
    store.client.log_batch(run.info.run_id, curve_points(run, fold, curve))


def all_points(run: Run, result: Result) -> list[Metric]:
    mean = result.curves.groupby("epoch", as_index=False).mean()
    curves = [*result.curves.groupby("fold"), (None, mean)]
    return [x for fold, curve in curves for x in curve_points(run, fold, curve.to_dict("records"))]


def has_other_curves(store: Store, run: Run, result: Result) -> bool:
    """Whether a run that was cut short holds points that are not the result's."""
    own = {(point.key, point.step, point.value) for point in all_points(run, result)}
    return any(
        (point.key, point.step, point.value) not in own
        for name in run.data.metrics
        if name.partition("/")[0] in CURVE_COLUMNS
        for point in store.client.get_metric_history(run.info.run_id, name)
    )


def log_scores(store: Store, run: Run, scores: dict[str, Any], timestamp: int) -> None:
    numbers = {
        mlflow_name(name): float(value)
        for name, value in flatten(scores).items()
        if isinstance(value, int | float)
    }
    changed = [
        Metric(name, value, timestamp, 0)
        for name, value in numbers.items()
        if run.data.metrics.get(name) != value
    ]
    if changed:
        store.client.log_batch(run.info.run_id, changed)


def log_result(store: Store, run: Run, result: Result) -> None:
    run_id = run.info.run_id
    # A score with a curve's name would become that curve's first point.
    scores = {name: x for name, x in result.metrics.items() if name not in CURVE_COLUMNS}
    log_scores(store, run, scores, run.info.start_time)
    store.client.log_batch(run_id, all_points(run, result))
    with TemporaryDirectory() as name:
        folder = Path(name)
        kind, draw, _ = main_figure(result)
        with drawing(5.2, 5) as figure:
            draw(figure, result)
            save(figure, folder / f"{kind}.png")
        if classes := result.provenance.classes:
            counts = confusion(result.predictions, classes)
            write_csv(folder / "confusion.csv", counts.reset_index(allow_duplicates=True))
        write_csv(folder / "predictions.csv", result.predictions)
        write_json(folder / "record.json", result.provenance.model_dump(mode="json"))
        if chosen := choices(result.metrics):
            write_json(folder / "search.json", result.details)
            tags = [RunTag(f"chosen.{side}", words) for side, words in chosen.items()]
            store.client.log_batch(run_id, tags=tags)
        store.client.log_artifacts(run_id, name)
    store.client.set_tag(run_id, PREDICTIONS, predictions_hash(result))


def source_tags(commit: str, uncommitted: bool, trial: str = "") -> dict[str, str]:
    tags = {
        COMMIT: commit,
        "uncommitted": str(uncommitted).lower(),
        "trial": trial,
    }
    return {name: value for name, value in tags.items() if value}


def source_now(workspace: Workspace) -> dict[str, str]:
    trial = os.environ.get("DVC_EXP_NAME", "")
    return source_tags(git.commit(workspace), git.uncommitted(workspace), trial)


def abandoned(store: Store, run: Run) -> bool:
    process = run.data.tags.get("affetto.process")
    if process is None:
        return False
    if store.local or run.data.tags["affetto.host"] == socket.gethostname():
        return process != process_tag(int(process.partition("@")[0]))
    return time.time() - run.info.start_time / 1000 > ABANDONED_SECONDS


def close_abandoned(store: Store) -> None:
    for run in store.runs("attributes.status = 'RUNNING'"):
        if abandoned(store, run):
            store.client.set_terminated(run.info.run_id, "KILLED")


def start_run(store: Store, provenance: Provenance, source: dict[str, str]) -> Run:
    """A running run for the record: the one that was cut short, or else a new one."""
    key = provenance.key
    tags = {
        **source,
        **SOURCE,
        RECORD: key,
        "affetto.host": socket.gethostname(),
        "affetto.process": process_tag(os.getpid()),
    }
    # An unfinished run is taken over whoever began it: its process may have died on another host.
    for run in store.runs(f"tags.affetto.record = '{key}' AND attributes.status != 'FINISHED'"):
        store.client.update_run(run.info.run_id, status="RUNNING")
        break
    else:
        name = titled(provenance, source.get("trial", ""))
        run = store.client.create_run(store.experiment_id, tags=tags, run_name=name)
    log_provenance(store, run, provenance, tags)
    return run


def finished_runs(store: Store, provenance: Provenance) -> list[Run]:
    return store.runs(
        f"tags.affetto.record = '{provenance.key}' AND attributes.status = 'FINISHED'"
    )


def ensure_run(store: Store, result: Result, bundle: Path, source: dict[str, str]) -> Run:
    """The finished run of a result, which is logged now if MLflow lacks it."""
    for run in finished_runs(store, result.provenance):
        if run.data.tags.get(PREDICTIONS) == predictions_hash(result):
            for key in SOURCE.keys() - run.data.tags.keys():
                store.client.set_tag(run.info.run_id, key, SOURCE[key])
            break
    else:
        run = start_run(store, result.provenance, source)
        while has_other_curves(store, run, result):
            # MLflow cannot take a point back.
            store.client.set_terminated(run.info.run_id, "KILLED")
            store.client.delete_run(run.info.run_id)
            run = start_run(store, result.provenance, source)
        log_result(store, run, result)
    # The bundle may have been pulled later than the results.
    if (bundle / ABOUT).exists() and not (run.outputs and run.outputs.model_outputs):
        log_bundle(store, run, result.name, bundle)
    if run.info.status != "FINISHED":
        store.client.set_terminated(run.info.run_id)
    return store.client.get_run(run.info.run_id)


@dataclass
class LiveRun:
    workspace: Workspace
    run: Run | None = None
    lost: bool = False

    def attempt(self, step: Callable[[Store], object]) -> None:
        """After one failure it tries no more, so that a lost server is waited for only once."""
        self.lost = self.lost or not attempt(self.workspace, lambda store: step(store) or True)

    def start(self, store: Store, provenance: Provenance, source: dict[str, str]) -> None:
        close_abandoned(store)
        if not finished_runs(store, provenance):
            self.run = start_run(store, provenance, source)

    def fold(self, fold: int, curve: list[dict[str, float]]) -> None:
        if run := self.run:
            self.attempt(lambda store: log_curve(store, run, fold, curve))

    def stop(self, status: str) -> None:
        if run := self.run:
            self.attempt(lambda store: store.client.set_terminated(run.info.run_id, status))


@contextmanager
def tracked(
    workspace: Workspace, provenance: Provenance
) -> Iterator[Callable[[int, list[dict[str, float]]], None]]:
    """Show a training in MLflow. The block must leave the experiment's outputs in place."""
    live, source, name = LiveRun(workspace), source_now(workspace), provenance.experiment
    live.attempt(lambda store: live.start(store, provenance, source))
    try:
        yield live.fold
    except BaseException as error:
        live.stop("FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    live.attempt(
        lambda store: ensure_run(
            store, read_result(workspace, name), workspace.bundle(name), source
        )
    )
