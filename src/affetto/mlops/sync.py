"""Bringing MLflow up to date with the workspace, whose outputs are the truth."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from affetto.mlops.model import break_outside_links
from affetto.mlops.registry import sync_champion
from affetto.mlops.runs import (
    COMMIT,
    close_abandoned,
    ensure_run,
    finished_runs,
    log_scores,
    source_now,
    source_tags,
)
from affetto.mlops.store import Store, attempt
from affetto.pipeline.git import git
from affetto.pipeline.params import read_params
from affetto.pipeline.results import current_evaluations, read_result, result_files, trained
from affetto.pipeline.workspace import Workspace


def main_scores(evaluation: Mapping[str, Any]) -> dict[str, Any]:
    """Only these, since every number would bury the run's own in MLflow's tables."""
    adapted = {f"adapted-{kind}": x for kind, x in (evaluation.get("adaptation") or {}).items()}
    return {
        condition: {name: scores.get(name) for name in ("uar", "ccc", "same_label", "unfamiliar")}
        for condition, scores in (evaluation["conditions"] | adapted).items()
    }


def sync_workspace(workspace: Workspace) -> bool:
    """Log what MLflow lacks. If it cannot be reached, say so and give False."""
    params = read_params(workspace)
    experiments, evaluations = params.experiments, params.evaluations
    source = source_now(workspace)
    results = [read_result(workspace, name) for name in experiments if trained(workspace, name)]
    scores = current_evaluations(workspace, evaluations)

    def catch_up(store: Store) -> bool:
        break_outside_links(workspace.main.root / "mlruns")
        close_abandoned(store)
        sync_champion(store, workspace)
        for result in results:
            run = ensure_run(store, result, workspace.bundle(result.name), source)
            own = {
                name: main_scores(evaluation) for name, evaluation in scores[result.name].items()
            }
            log_scores(store, run, {"under": own}, int(time.time() * 1000))
        sync_trials(store, workspace)
        return True

    return bool(attempt(workspace, catch_up, "Put that right, and the next sync logs it."))


def trials(workspace: Workspace) -> Iterator[tuple[str, str, str]]:
    """The name, baseline and commit of each DVC experiment."""
    # `dvc exp list` takes DVC's lock, and so would fail while a trial starts or ends.
    refs = ["for-each-ref", "--format=%(refname) %(objectname)", "refs/exps/??/*/*"]
    for line in git(workspace, *refs, check=False).splitlines():
        ref, commit = line.split()
        *_, head, tail, name = ref.split("/")
        yield name, head + tail, commit


def sync_trials(store: Store, workspace: Workspace) -> None:
    """Trials live in git and in DVC's cache, and those that MLflow missed are read from there."""
    for name, baseline, commit in trials(workspace):
        runs = store.runs(f"tags.{COMMIT} = '{baseline}' AND attributes.status = 'FINISHED'")
        if any(run.data.tags.get("trial") == name for run in runs):
            continue
        changed = git(workspace, "diff", "--name-only", baseline, commit, "--", "reports/metrics")
        for path in changed.splitlines():
            source = source_tags(baseline, uncommitted=True, trial=name)
            sync_trial(store, workspace, commit, Path(path).stem, source)


def sync_trial(
    store: Store, workspace: Workspace, commit: str, experiment: str, source: dict[str, str]
) -> None:
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException

    files = DVCFileSystem(str(workspace.root), rev=commit)
    with TemporaryDirectory(dir=workspace.state) as scratch:
        copy = Workspace(Path(scratch))

        def fetch(path: Path) -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            files.get(f"/{path.relative_to(scratch).as_posix()}", str(path), recursive=True)

        try:
            for path in result_files(copy, experiment):
                fetch(path)
            result = read_result(copy, experiment)
            if not finished_runs(store, result.provenance):
                fetch(copy.bundle(experiment))
                ensure_run(store, result, copy.bundle(experiment), source)
        except (FileNotFoundError, DvcException):
            return  # `dvc gc` has freed the trial's outputs
