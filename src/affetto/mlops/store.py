"""Where a workspace logs: its own `mlflow.db`, or the server that MLflow's settings name."""

import json
import logging
import os
import shutil
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, Run, ViewType

from affetto.errors import UserError
from affetto.files import atomic_write, digest
from affetto.pipeline.workspace import Workspace

T = TypeVar("T")

ANSWER_SECONDS = 10
UPLOAD_SECONDS = 600
# MLflow's own defaults wait on a lost server for a quarter of an hour.
DEFAULTS = {
    "MLFLOW_HTTP_REQUEST_TIMEOUT": str(ANSWER_SECONDS),
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",  # a pool would hold on to a replaced file
}
SCORES = ("uar", "uar_low", "uar_high", "accuracy", "macro_f1", "ccc")
VIEW = {
    "orderByKey": "metrics.`uar`",
    "orderByAsc": False,
    "selectedColumns": [
        *(f"metrics.`{name}`" for name in SCORES),
        "tags.`corpora`",
        "tags.`caveats`",
    ],
}
SCORES_VIEW = "mlflow.sharedViewState.scores"
TAGS = {
    "mlflow.experimentKind": "custom_model_development",
    SCORES_VIEW: json.dumps(VIEW),
}
FIRST_NAME = "affetto.name"  # a hash, as a search filter cannot hold every name
ARTIFACT_COLUMNS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
]


@dataclass(frozen=True)
class Store:
    client: MlflowClient
    experiment_id: str
    name: str  # of the MLflow experiment, and of the registered model

    @property
    def local(self) -> bool:
        return not os.environ.get("MLFLOW_TRACKING_URI")

    def runs(self, where: str) -> list[Run]:
        return self.client.search_runs([self.experiment_id], where)


def tracking_uri(workspace: Workspace) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or sqlite_uri(workspace.main.root / "mlflow.db")


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/:')}"


@contextmanager
def open_store(workspace: Workspace) -> Iterator[Store]:
    """The store, for one process of the workspace at a time, so that nothing is logged twice."""
    for key, value in DEFAULTS.items():
        os.environ.setdefault(key, value)
    for chatty in ("mlflow", "alembic", "urllib3"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or "affetto"
    workspace.state.mkdir(exist_ok=True)
    with FileLock(workspace.state / "mlflow.lock"):
        artifacts = None if os.environ.get("MLFLOW_TRACKING_URI") else prepare(workspace.main)
        client = MlflowClient(tracking_uri(workspace))
        yield Store(client, find_experiment(client, name, artifacts).experiment_id, name)


def find_experiment(client: MlflowClient, name: str, artifacts: str | None) -> Experiment:
    """The experiment that has this name, or had it before a user renamed it, or a new one."""
    mark = digest(name)
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        for renamed in client.search_experiments(filter_string=f"tags.`{FIRST_NAME}` = '{mark}'"):
            return renamed
        experiment = client.get_experiment(client.create_experiment(name, artifacts, TAGS))
    if experiment.lifecycle_stage == "deleted":
        restore = f"mlflow experiments restore --experiment-id {experiment.experiment_id}"
        raise UserError(f'its experiment "{name}" was deleted; `{restore}` brings it back')
    if FIRST_NAME not in experiment.tags:
        client.set_experiment_tag(experiment.experiment_id, FIRST_NAME, mark)
    return experiment


def damaged(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path, timeout=ANSWER_SECONDS)) as database:
            return bool(database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",))
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return True
        raise


def set_aside(path: Path, folder: Path) -> None:
    kept = folder / f"damaged-{time.time_ns()}-{path.name}"
    shutil.move(path, kept)
    print(
        f"affetto: {path.name} was damaged, and is kept as {kept}. A new one takes its place, "
        "and a sync fills it with the current results and the champion.",
        file=sys.stderr,
    )


def prepare(workspace: Workspace) -> str:
    """Make the workspace's database, or follow it to a new place. Gives its artifacts' address."""
    path, here = workspace.root / "mlflow.db", (workspace.root / "mlruns").as_uri()
    if path.exists() and damaged(path):
        set_aside(path, workspace.state)
    if not path.exists():
        # MLflow cannot open a database whose migrations were cut short.
        with atomic_write(path) as draft:
            MlflowClient(sqlite_uri(draft))
    for experiment in MlflowClient(sqlite_uri(path)).search_experiments(ViewType.ALL):
        there = experiment.artifact_location
        ours = {FIRST_NAME, SCORES_VIEW} & experiment.tags.keys() and there.endswith("/mlruns")
        if ours and there != here:
            relocate(path, there, here)
    return here


def relocate(path: Path, there: str, here: str) -> None:
    # SQL, since MLflow stores absolute addresses and has no call that changes them.
    with closing(sqlite3.connect(path, timeout=ANSWER_SECONDS)) as database, database:
        for table, column in ARTIFACT_COLUMNS:
            database.execute(
                f"UPDATE {table} SET {column} = :here || substr({column}, length(:there) + 1) "
                f"WHERE instr({column} || '/', :there || '/') = 1",
                {"here": here, "there": there},
            )


@contextmanager
def environment_variable(name: str, value: str) -> Iterator[None]:
    """One of MLflow's environment variables, for the length of a block."""
    usual = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if usual is None:
            del os.environ[name]
        else:
            os.environ[name] = usual


def uploading() -> AbstractContextManager[None]:
    """A server answers an upload only once it has stored all of it."""
    name = "MLFLOW_HTTP_REQUEST_TIMEOUT"
    return environment_variable(name, str(max(int(os.environ[name]), UPLOAD_SECONDS)))


def root_cause(error: Exception) -> str:
    """The first cause of a failure, which MLflow wraps in pages of text."""
    cause: BaseException = error
    while (earlier := cause.__cause__ or cause.__context__) is not None:
        cause = earlier
    return str(cause).partition("\n")[0][:200] or type(cause).__name__


def attempt(
    workspace: Workspace, step: Callable[[Store], T], advice: str = "`affetto sync` logs it later."
) -> T | None:
    """Do a step in MLflow or, whatever goes wrong there, say so and give None."""
    try:
        with open_store(workspace) as store:
            return step(store)
    except Exception as error:
        print(
            f"affetto: MLflow could not be written to ({root_cause(error)}). "
            f"No result is lost. {advice}",
            file=sys.stderr,
        )
        return None
