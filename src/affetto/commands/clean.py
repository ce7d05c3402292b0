"""`affetto clean`."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from affetto.errors import UserError
from affetto.files import read_json, remove
from affetto.workspace import Workspace


def clean() -> None:
    """Free the disk that old experiments use. Committed corpora and champions stay."""
    from affetto.commands.pipeline import locked, mend
    from affetto.stages.params import read_params
    from affetto.stages.running import any_running

    workspace = Workspace.find()
    with locked(workspace):
        if any_running(workspace):
            raise UserError("A stage or a queued trial is running. Clean up once it has ended.")
        params, free = read_params(workspace), shutil.disk_usage(workspace.root).free
        for path in (*_left_behind(workspace, params), workspace.cache, workspace.state / "fits"):
            remove(path)
        _collect(workspace)
        mend(workspace)
    freed = max(0, shutil.disk_usage(workspace.root).free - free)
    print(f"Freed {freed / 1e6:,.0f} MB.")


def _left_behind(workspace: Workspace, params: Any) -> Iterator[Path]:
    """What stages made for entries that params.yaml no longer has."""
    clips = params.corpora | params.pools | params.augmentations
    for place, current in [
        (workspace.clips, clips),
        (workspace.split, params.splits),
        (workspace.features, params.features),
    ]:
        yield from (path for path in place("*").parent.glob("*/") if path.name not in current)
    # A folder of `models/` with no fits is a champion, or the user's own.
    for name in {path.name for path in workspace.fits("*").parent.glob("*/")} - {
        *params.experiments
    }:
        places = (workspace.bundle, workspace.metrics, workspace.predictions, workspace.curves)
        yield from (place(name) for place in (*places, workspace.fits))
    evaluations = workspace.evaluation("*").parent.glob("*.json")
    yield from (path for path in evaluations if path.stem not in params.evaluations)


def _collect(workspace: Workspace) -> None:
    """Unlike `dvc gc`, keep every `dvc add`ed version in git: no stage can make those again."""
    from affetto.tracking.dvc import repository

    with repository(workspace) as repo:
        kept = {out.hash_info.value for out in repo.index.outs}
    history = ["git", "log", "--all", "--format=", "--patch", "--", "*.dvc"]
    pointers = subprocess.run(history, cwd=workspace.root, capture_output=True, check=True).stdout
    kept |= {md5.decode() for md5 in re.findall(rb"md5: (\w+(?:\.dir)?)", pointers)}
    cache = workspace.root / ".dvc" / "cache"
    # A cache that is linked from elsewhere may hold other projects' data.
    objects = (
        {}
        if cache.is_symlink()
        else {p.parent.name + p.name: p for p in cache.glob("files/md5/*/*")}
    )
    for listing in [name for name in kept & objects.keys() if name.endswith(".dir")]:
        kept |= {entry["md5"] for entry in read_json(objects[listing])}
    for name in objects.keys() - kept:
        remove(objects[name])
