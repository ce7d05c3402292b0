"""Running DVC on a workspace, one run at a time."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer
from filelock import FileLock, Timeout

from affetto.commands.damage import drop_damaged, drop_dead_claims
from affetto.files import DRAFT, remove
from affetto.shards import SUFFIX, adopt
from affetto.stages.check import check_params
from affetto.stages.code import stamp_code
from affetto.stages.params import read_params
from affetto.stages.running import any_running
from affetto.workspace import Workspace


@contextmanager
def locked(workspace: Workspace) -> Iterator[None]:
    """A thread that holds the lock may take it again."""
    workspace.state.mkdir(exist_ok=True)
    lock = FileLock(workspace.state / "lock", is_singleton=True)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        print("Another run is using this workspace. Waiting for it to end.", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def reproduce(workspace: Workspace) -> None:
    with locked(workspace):
        check_params(read_params(workspace))
        stamp_code(workspace)
        mend(workspace)
        dvc(workspace, "repro")


def dvc(workspace: Workspace, *arguments: str) -> None:
    """DVC or its stage has said what went wrong, so a failure just ends the command."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    command = [sys.executable, "-m", "dvc", *arguments]
    if subprocess.call(command, cwd=workspace.root, env=os.environ | {"PATH": path}):
        raise typer.Exit(1)


def mend(workspace: Workspace) -> None:
    """Clear away what a killed run left, and outputs that no longer hold what was computed."""
    if any_running(workspace):
        return
    for place in ("data/*/", "models/", "reports/", "reports/*/", ".affetto/cache/"):
        for draft in workspace.root.glob(f"{place}{DRAFT}*"):
            remove(draft)
    drop_dead_claims(workspace)
    drop_damaged(workspace)
    shards = (p for top in ("clips", "features") for p in workspace.data.glob(f"{top}/*/*{SUFFIX}"))
    adopt(workspace.cache, shards)
