"""`affetto retrain`, which is all that the CI workflow runs, and what outlives its runner."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from math import isclose
from typing import Any

from affetto.errors import UserError
from affetto.evaluation.comparison import champion_side
from affetto.evaluation.results import Result
from affetto.mlops import github
from affetto.mlops.champion import load_champion
from affetto.mlops.promotion import Promotion, update_alias
from affetto.mlops.sync import sync_workspace
from affetto.pipeline.dvc import repository
from affetto.pipeline.git import git
from affetto.pipeline.graph import STAMPS
from affetto.pipeline.params import read_params
from affetto.pipeline.results import read_results
from affetto.pipeline.runner import reproduce
from affetto.pipeline.workspace import DEFAULT, Workspace
from affetto.reporting.card import Scores, text
from affetto.reporting.formatting import titled
from affetto.reporting.tables import Change, changes

COMMITTED = [
    STAMPS,
    "dvc.yaml",
    "dvc.lock",
    ".dvc/config",
    "data/speakers",
    "models",
    "reports",
    ":(glob)data/**/.gitignore",
]
PROTECTED = ("GH006", "GH013")  # how GitHub refuses a push: by branch protection, by a ruleset
AUTHOR = {"user.name": "affetto retrain", "user.email": "retrain@affetto.invalid"}


class Retraining:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.params = workspace, read_params(workspace)
        self.gate = self.params.gate
        if not self.params.experiments:
            raise UserError("params.yaml has no experiment to retrain. `affetto run` adds some.")
        if self.gate.candidate:
            self.params.experiments.require(self.gate.candidate)
        self.on_main = on_branch(workspace, self.gate.branch)
        self.notes: list[str] = []
        self.failed = False

    def run(self) -> None:
        workspace, branch = self.workspace, self.gate.branch
        before = metrics_on(workspace, branch, self.params.experiments)
        with self.continuing("Not everything was pulled"):
            pull(workspace)
        reproduce(workspace)
        if not sync_workspace(workspace):
            self.notes.append("MLflow could not be reached. The next run logs what it lacks.")
        verdict, champion, promotion = ["**No verdict.**"], None, None
        with self.continuing("The gate could not judge", serious=self.on_main):
            champion = load_champion(workspace)
            promotion = Promotion.of(workspace, self.candidate(champion))
            verdict = self.decide(promotion)
        found = [
            change
            for result in read_results(workspace)
            for change in compared(result, before, champion, promotion)
        ]
        parts = ["## Retraining", *verdict, *changes(found, branch)]
        if self.notes:
            parts += ["### Not done", bullets(self.notes)]
        self.publish("\n\n".join(parts) + "\n")
        if self.failed:
            raise UserError('The retraining is incomplete: see "Not done" above.')

    def decide(self, promotion: Promotion) -> list[str]:
        pushed = self.on_main and self.push_results(promotion)
        return [f"**{text(promotion.headline(applied=pushed))}**", bullets(promotion.reasons)]

    def candidate(self, champion: Result | None) -> str:
        experiments = self.params.experiments
        choices = [self.gate.candidate, champion.name if champion else None, DEFAULT, *experiments]
        return next(name for name in choices if name and name in experiments)

    def push_results(self, promotion: Promotion) -> bool:
        """Data first, then the commit that points to it, then the alias: none gets ahead."""
        workspace = self.workspace
        if not has_remote(workspace):
            self.notes.append(
                "Nothing was promoted, committed or kept, as no DVC remote is set up to hold the "
                "models. Add one with dvc remote add --default."
            )
            return False
        with self.continuing("Nothing was promoted or kept, as the DVC remote refused the results"):
            push_data(workspace)
            promotion.apply()
            with self.continuing("The results were not kept", serious=True):
                push_data(workspace)
                commit_results(
                    workspace, promotion.headline(applied=True), bullets(promotion.reasons)
                )
                push_commit(workspace, self.gate.branch)
                load_champion(workspace)  # the push may have brought in someone's rollback
                update_alias(workspace)
                return True
        return False

    def publish(self, summary: str) -> None:
        print(summary)
        if number := github.pull_request():
            try:
                github.comment(number, summary)
            except UserError as error:
                note = f"The pull request got no comment: {error}."
                print(note)
                summary += f"\n{text(note)}\n"
        github.write_summary(summary)

    @contextmanager
    def continuing(self, loss: str, *, serious: bool = False) -> Iterator[None]:
        """Go on past a failure, and say at the end what it cost."""
        try:
            yield
        except UserError as error:
            self.notes.append(f"{loss} ({str(error).rstrip('.')}).")
            self.failed |= serious


def compared(
    result: Result,
    on_main: Mapping[str, Scores],
    champion: Result | None,
    promotion: Promotion | None,
) -> Iterator[Change]:
    """The candidate's changes are those that the gate saw, so no table contradicts the verdict.

    Its baseline is the champion: the metrics in git are of the last run, even a refused one.
    """
    title, served = titled(result.provenance), champion.metrics if champion else None
    if promotion is None or promotion.candidate.name != result.name:
        is_champion = champion is not None and champion.name == result.name
        yield Change(title, result.metrics, served if is_champion else on_main.get(result.name))
    elif promotion.verdict is None or promotion.verdict.pairs is None:
        yield Change(title, result.metrics, served, comparable=promotion.verdict is None)
    else:
        pairs = promotion.verdict.pairs
        task = result.provenance.task
        now, was = task.metrics(pairs), task.metrics(champion_side(pairs))
        name = task.measure.name
        if len(pairs) < len(result.predictions) or not isclose(now[name], result.metrics[name]):
            yield Change(title, result.metrics, served, comparable=False)
            title += f", as the gate compared it on {len(pairs)} clips"
        yield Change(title, now, was)


def bullets(lines: list[str]) -> str:
    return "\n".join(f"- {text(line)}" for line in lines)


def on_branch(workspace: Workspace, branch: str) -> bool:
    if event := os.environ.get("GITHUB_EVENT_NAME"):
        # Some events carry a pull request's code under the main branch's name.
        trusted = event in ("push", "schedule", "workflow_dispatch")
        return trusted and os.environ.get("GITHUB_REF") == f"refs/heads/{branch}"
    return git(workspace, "branch", "--show-current") == branch


def metrics_on(workspace: Workspace, branch: str, experiments: Iterable[str]) -> dict[str, Any]:
    names = (f"refs/remotes/origin/{branch}", f"refs/heads/{branch}")
    commits = (git(workspace, "rev-parse", "--verify", name, check=False) for name in names)
    commit = next(filter(None, commits), None)
    texts = {
        name: git(workspace, "show", f"{commit}:./reports/metrics/{name}.json", check=False)
        for name in (experiments if commit else ())
    }
    return {name: json.loads(text) for name, text in texts.items() if text}


def has_remote(workspace: Workspace) -> bool:
    with repository(workspace) as repo:
        return bool(repo.config["core"].get("remote"))


def pull(workspace: Workspace) -> None:
    """Fetch what the remote has. What it lacks is the pipeline's to make, or to ask for."""
    if has_remote(workspace):
        with repository(workspace) as repo:
            repo.pull(allow_missing=True)


def push_data(workspace: Workspace) -> None:
    with repository(workspace) as repo:
        repo.push()


def commit_results(workspace: Workspace, subject: str, body: str) -> None:
    files = ["ls-files", "-z", "--modified", "--others", "--deleted", "--exclude-standard"]
    changed = sorted(set(git(workspace, *files, "--", *COMMITTED).split("\0")) - {""})
    if changed:
        git(workspace, "add", "--", *changed)
        # GitHub starts no workflow for this mark, whichever token pushes the commit.
        message = f"{subject} [skip ci]\n\n{body}"
        git(workspace, *author(workspace), "commit", "--message", message, "--", *changed)


def push_commit(workspace: Workspace, branch: str) -> None:
    if "origin" not in git(workspace, "remote").split():
        return  # this repository is the only one
    try:
        git(workspace, "push", "origin", f"HEAD:{branch}")
    except UserError as error:
        if any(code in str(error) for code in PROTECTED):
            raise UserError(
                f"{branch} is protected, and GITHUB_TOKEN cannot push to it. Add a secret "
                f"PUSH_TOKEN with the token of an account that may bypass its rules. {error}"
            ) from None
        # The branch may have moved on during the training.
        try:
            git(workspace, *author(workspace), "pull", "--rebase", "origin", branch)
        except UserError:
            git(workspace, "rebase", "--abort", check=False)
            raise
        git(workspace, "push", "origin", f"HEAD:{branch}")


def author(workspace: Workspace) -> list[str]:
    """Options that name a committer where git has none, as on a runner."""
    unset = [key for key in AUTHOR if not git(workspace, "config", key, check=False)]
    return [word for key in unset for word in ("-c", f"{key}={AUTHOR[key]}")]
