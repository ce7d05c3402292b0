"""DVC, for what the pipeline does not do: the champion's pointer, and the remote."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dvc.repo import Repo
from ruamel.yaml import YAML

from affetto.errors import UserError
from affetto.workspace import Workspace


@contextmanager
def repository(workspace: Workspace) -> Iterator[Repo]:
    for chatty in ("dvc", "dvc_data", "dvc_objects"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    try:
        with Repo(str(workspace.root)) as repo:
            yield repo
    except Exception as error:  # each kind of remote raises its own
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise UserError(f"DVC: {cause}") from None


def add(workspace: Workspace, folders: list[Path]) -> None:
    with repository(workspace) as repo:
        repo.add([str(folder) for folder in folders])


def restore(workspace: Workspace, pointer: Path) -> bool:
    """Make a folder what its pointer says, from the cache or else from the remote."""
    for way in (Repo.checkout, Repo.pull):
        try:
            with repository(workspace) as repo:
                way(repo, [str(pointer)], force=True)
        except UserError:
            continue
        return True
    return False


def corpus_hashes(workspace: Workspace) -> dict[str, str]:
    """DVC's hash of each corpus in `data/raw`, whether it was added or downloaded."""
    yaml, lock = YAML(typ="safe"), workspace.root / "dvc.lock"
    added = [yaml.load(path) for path in sorted(workspace.data.glob("raw/*.dvc"))]
    stages = yaml.load(lock)["stages"] if lock.exists() else {}
    downloaded = [stage for name, stage in stages.items() if name.startswith("download@")]
    outs = (out for entry in downloaded + added for out in entry["outs"])
    return {Path(out["path"]).name: out["md5"] for out in outs}
