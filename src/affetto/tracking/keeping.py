"""What outlives a CI runner: data on the DVC remote, and pointers to it in git."""

import json
import os
from collections.abc import Iterable
from typing import Any

from affetto.errors import UserError
from affetto.tracking.dvc import repository
from affetto.tracking.git import git
from affetto.workspace import Workspace

RESULTS = [".code", "dvc.lock", "data/speakers", "models", "reports", ":(glob)data/**/.gitignore"]
AUTHOR = {"user.name": "affetto retrain", "user.email": "retrain@affetto.invalid"}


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
    changed = sorted(set(git(workspace, *files, "--", *RESULTS).split("\0")) - {""})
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
    except UserError:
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
