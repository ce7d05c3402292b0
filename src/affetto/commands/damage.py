"""Finding outputs that have rotted on the disk. DVC goes by a file's time, and trusts its cache."""

import re
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from ruamel.yaml import YAML, YAMLError

from affetto.files import file_hash, read_json, remove
from affetto.parallel import on_threads
from affetto.processes import process_tag
from affetto.workspace import Workspace


def locked_outputs(lock: Path) -> dict[str, str]:
    """DVC rewrites its lock in place, so a kill or a full disk can leave only a part of it."""
    if not lock.exists():
        return {}
    try:
        stages = YAML(typ="safe").load(lock)["stages"].values()
        return {out["path"]: out["md5"] for stage in stages for out in stage.get("outs", [])}
    except (YAMLError, KeyError, TypeError, AttributeError):
        print("dvc.lock is damaged, and will be made again.", file=sys.stderr)
        lock.unlink()
        return {}


def drop_dead_claims(workspace: Workspace) -> None:
    """DVC honours the claims of a killed run for as long as nobody has reaped its process."""
    claims = workspace.root / ".dvc" / "tmp" / "rwlock"
    pids = re.findall(rb'"pid": (\d+)', claims.read_bytes()) if claims.exists() else []
    if pids and not any(process_tag(int(pid)) for pid in pids):
        claims.unlink()


def drop_damaged(workspace: Workspace) -> None:
    """Remove each damaged output and its entry in DVC's cache, so that its stage runs again."""
    cache = workspace.root / ".dvc" / "cache" / "files" / "md5"
    hashes: dict[tuple[int, int], str] = {}  # by inode, as most files here have several names

    def differs(path: Path, md5: str) -> bool:
        if not path.is_file():
            return False
        inode = (path.stat().st_dev, path.stat().st_ino)
        if inode not in hashes:
            hashes[inode] = file_hash(path)
        return hashes[inode] != md5.removesuffix(".dir")

    def damaged(path: Path, md5: str) -> Iterator[tuple[Path, Path]]:
        entry = cache / md5[:2] / md5[2:]
        # Only a shard is named for its content. Another file may just be of another commit.
        if differs(entry, md5) or (md5 in path.name and differs(path, md5)):
            yield path, entry
        elif md5.endswith(".dir") and entry.exists():
            for file in read_json(entry):
                yield from damaged(path / file["relpath"], file["md5"])

    outputs = locked_outputs(workspace.root / "dvc.lock")
    found = on_threads(lambda path: list(damaged(workspace.root / path, outputs[path])), outputs)
    for path, entry in list(chain.from_iterable(found)):
        name = path.relative_to(workspace.root)
        print(f"{name} is damaged, and will be made again.", file=sys.stderr)
        remove(entry)
        remove(path)
