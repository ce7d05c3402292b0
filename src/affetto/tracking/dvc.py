"""DVC, for what the pipeline does not do: a new workspace, added folders, and the remote."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dvc.repo import Repo
from ruamel.yaml import YAML

from affetto.errors import UserError
from affetto.workspace import Workspace

CONFIG = {"core": {"analytics": False, "check_update": False}, "cache": {"type": "hardlink,copy"}}

for chatty in ("dvc", "dvc_data", "dvc_objects"):
    logging.getLogger(chatty).setLevel(logging.CRITICAL)


def start(root: Path) -> None:
    with Repo.init(str(root)) as repo, repo.config.edit() as config:
        config.update(CONFIG)


@contextmanager
def repository(workspace: Workspace) -> Iterator[Repo]:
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


def corpus_hashes(workspace: Workspace, corpora: list[str]) -> dict[str, str]:
    """DVC's hash of these corpora's folders in `data/raw`, as the pipeline last read them."""
    lock = workspace.root / "dvc.lock"
    stages = YAML(typ="safe").load(lock)["stages"] if lock.exists() else {}
    deps = (dep for name in corpora for dep in stages.get(f"prepare@{name}", {}).get("deps", []))
    return {Path(dep["path"]).name: dep["md5"] for dep in deps if dep["path"].startswith("data/")}
