"""Knowing which stages are at work, also those of a plain `dvc repro` or of a queued trial."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from affetto.workspace import Workspace


@contextmanager
def running(workspace: Workspace) -> Iterator[None]:
    path = workspace.state / "stages" / str(os.getpid())
    with FileLock(path):
        yield
    path.unlink(missing_ok=True)


def any_running(workspace: Workspace) -> bool:
    for path in (workspace.state / "stages").glob("*"):
        try:
            with FileLock(path, blocking=False):
                path.unlink(missing_ok=True)
        except Timeout:
            return True
    return False
