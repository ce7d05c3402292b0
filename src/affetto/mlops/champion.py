"""`models/champion`: a bundle with the results that won it its place, and where they came from.

Its DVC pointer is the truth. Each champion names the pointer of the one before, and that one is
also kept as `models/previous`, so that `dvc push` sends it and `dvc gc` spares it.
"""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from affetto.config import Settings
from affetto.errors import UserError
from affetto.evaluation.results import Result
from affetto.files import check_format, read_json, remove, replace_all, write_json, write_text
from affetto.mlops.runs import COMMIT, predictions_hash
from affetto.pipeline import dvc
from affetto.pipeline.dvc import pointer
from affetto.pipeline.ownership import Inventory, restore
from affetto.pipeline.results import result_files
from affetto.pipeline.workspace import CHAMPION, Workspace, ignore
from affetto.reporting.summary import CHAMPION_SCRIPT, champion_script

FORMAT = 1
PREVIOUS = "previous"
START_AGAIN = "To start again without a champion, `dvc remove --outs models/champion.dvc`."
RESULTS = ["record.json", "details.json", "metrics.json", "predictions.csv", "curves.csv"]


class Lineage(Settings):
    format: int = FORMAT
    commit: str
    uncommitted: bool
    corpora: dict[str, str]  # DVC's hash of each folder in `data/raw`
    reasons: list[str]
    forced: bool = False  # promoted against the gate's verdict
    previous: str = ""  # the text of the former champion's pointer

    @classmethod
    def of(cls, run: Mapping[str, str], corpora: dict[str, str], reasons: list[str]) -> "Lineage":
        """From the tags of a run."""
        commit, uncommitted = run.get(COMMIT, ""), run.get("uncommitted") == "true"
        return cls(commit=commit, uncommitted=uncommitted, corpora=corpora, reasons=reasons)


def read_lineage(folder: Path) -> Lineage:
    found = read_json(folder / "lineage.json")
    check_format("champion", folder, found["format"], FORMAT)
    return Lineage(**found)


def read_champion(folder: Path) -> Result:
    read_lineage(folder)
    return Result.read(*(folder / name for name in RESULTS))


def load_champion(workspace: Workspace) -> Result | None:
    """The champion that the pointer names, fetched if the folder is missing or out of date."""
    folder = workspace.bundle(CHAMPION)
    if not pointer(folder).exists():
        return None
    if not restore(workspace, folder):
        raise UserError(
            f"{folder}: the champion is neither in DVC's cache nor on a remote within reach. "
            f"`dvc push` it from where it was promoted. {START_AGAIN}"
        )
    return read_champion(folder)


def set_champion(workspace: Workspace, result: Result, lineage: Lineage, card: str) -> None:
    """The new champion is whole, and in DVC's cache, before anything in `models/` changes."""
    champion, previous = workspace.bundle(CHAMPION), workspace.bundle(PREVIOUS)
    before = pointer(champion).read_text() if load_champion(workspace) else ""
    _claim(workspace)
    with workspace.scratch() as scratch:
        draft = scratch / workspace.relative(champion)
        shutil.copytree(workspace.bundle(result.name), draft, copy_function=shutil.copyfile)
        for path, name in zip(result_files(workspace, result.name), RESULTS, strict=True):
            shutil.copyfile(path, draft / name)
        write_text(draft / "README.md", card)
        write_text(draft / CHAMPION_SCRIPT, champion_script(result, lineage.forced))
        write_json(draft / "lineage.json", lineage.model_dump() | {"previous": before})
        dvc.store(workspace, scratch, draft)
        write_text(scratch / "previous.dvc", _as_previous(before))
        places = {
            previous: champion if before else None,
            champion: draft,
            pointer(champion): pointer(draft),
            pointer(previous): scratch / "previous.dvc" if before else None,
        }
        still = _withdrawn_draft(workspace, scratch, withdrawn(workspace) - identity(result))
        replace_all(places | still, scratch)


def restore_previous(workspace: Workspace, leaving: Result) -> None:
    champion, previous = workspace.bundle(CHAMPION), workspace.bundle(PREVIOUS)
    if not (before := read_lineage(champion).previous):
        raise UserError("This is the first champion, so there is none to go back to.")
    _claim(workspace)
    if not _fetch_previous(workspace):
        raise UserError(
            "The former champion is neither in DVC's cache nor on a remote within reach. "
            "`dvc push` it from where it was promoted."
        )
    with workspace.scratch() as scratch:
        write_text(draft := scratch / "champion.dvc", before)
        places = {champion: previous, pointer(champion): draft, pointer(previous): None}
        gone = _withdrawn_draft(workspace, scratch, withdrawn(workspace) | identity(leaving))
        replace_all(places | gone, scratch)
    with suppress(UserError):  # the next rollback fetches it, if this one cannot
        _fetch_previous(workspace)


def _claim(workspace: Workspace) -> None:
    with Inventory(workspace) as inventory:
        for folder in map(workspace.bundle, (CHAMPION, PREVIOUS)):
            inventory.claim(folder, dvc.pointed(folder))
            ignore(folder)


def _as_previous(text: str) -> str:
    return text.replace(f"path: {CHAMPION}", f"path: {PREVIOUS}")


def _fetch_previous(workspace: Workspace) -> bool:
    previous = workspace.bundle(PREVIOUS)
    if text := read_lineage(workspace.bundle(CHAMPION)).previous:
        write_text(pointer(previous), _as_previous(text))
        if restore(workspace, previous):
            return True
    remove(previous)
    remove(pointer(previous))
    return False


def identity(result: Result) -> set[str]:
    """The hashes of what went into a result, and of its predictions."""
    return {result.provenance.key, predictions_hash(result)}


def withdrawn_file(workspace: Workspace) -> Path:
    return workspace.root / "models" / "withdrawn.json"


def withdrawn(workspace: Workspace) -> set[str]:
    """Champions that were rolled back, and that only a promotion by hand brings back."""
    path = withdrawn_file(workspace)
    return set(read_json(path)) if path.exists() else set()


def _withdrawn_draft(workspace: Workspace, scratch: Path, hashes: set[str]) -> dict[Path, Path]:
    if hashes == withdrawn(workspace):
        return {}
    write_json(draft := scratch / "withdrawn.json", sorted(hashes))
    return {withdrawn_file(workspace): draft}
