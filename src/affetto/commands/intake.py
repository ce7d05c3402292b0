"""Taking a corpus in: all of it arrives, or the workspace stays as it was."""

import filecmp
import re
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from affetto.commands.entries import remove_entry, set_entry
from affetto.commands.pipeline import locked
from affetto.config import parse_kind
from affetto.corpora import KINDS
from affetto.corpora.base import Corpus
from affetto.corpora.build import Reading, read_corpus
from affetto.corpora.detect import detect
from affetto.corpora.faults import some
from affetto.corpora.finding import files_in
from affetto.corpora.labels import EMOTIONS
from affetto.corpora.sources import opened
from affetto.corpora.summary import report
from affetto.errors import UserError
from affetto.files import remove
from affetto.stages.params import NAME, edit_params, read_params
from affetto.tracking import dvc
from affetto.workspace import Workspace

# Settings that describe one copy of a corpus, and do not carry over to the next.
OF_THE_COPY = {"raw", "kind", "partial", "channels", "table", "columns", "sheet", "encoding"}


def add_corpus(workspace: Workspace, name: str, path: Path, **settings: Any) -> str:
    """Do what `affetto add` does, with a reader's settings, and give what it has to say."""
    params = read_params(workspace)
    if not re.fullmatch(NAME, name):
        raise UserError(f'"{name}" cannot name a corpus. Use letters, digits, "-" and "_".')
    if name in params.pools or name in params.augmentations:
        raise UserError(f'"{name}" already names a pool or an augmentation. Choose another name.')
    with (
        locked(workspace),
        opened(path.expanduser().absolute(), workspace.state) as source,
        tempfile.TemporaryDirectory(dir=workspace.state) as scratch,
    ):
        folder, found = detect(source, settings)
        before = params.corpora.get(name, {})
        kept = {
            key: value
            for key, value in before.items()
            if key not in OF_THE_COPY
            and (before.get("kind") == found["kind"] or key in Corpus.model_fields)
        }
        corpus = parse_kind(KINDS, kept | found | {"raw": name}, f"{name}, read as {found['kind']}")
        corpus, notes = corpus.fitted_to(folder)
        reading = read_corpus(corpus, name, folder, workspace.cache)
        notes += _cautions(reading)
        draft = Path(scratch, "new")
        entry = corpus.copy_in(folder, reading.entries, draft)
        notes += _install(
            workspace, name, draft, entry.model_dump(mode="json", exclude_defaults=True)
        )
    return "\n".join([f"Added {name} (kind: {corpus.kind}): {report(reading.manifest)}", *notes])


def _cautions(reading: Reading) -> list[str]:
    manifest, notes = reading.manifest, []
    if manifest["speaker"].nunique() < 2:
        how = "--speaker-pattern" if reading.corpus.kind == "folders" else "a `speaker` column"
        notes.append(
            "It names fewer than two speakers, so no score for unseen speakers can be given, and "
            f"its scores will be marked. Name the speakers with {how}."
        )
    if mute := list(manifest.loc[~manifest["audio"].isin(reading.prints), "clip"]):
        notes.append(f"These are kept, but hold only silence or a steady tone: {some(mute, 5)}.")
    if manifest["emotion"].nunique() < 2:
        notes.append(
            "It has one emotion only, so it can be tested on or pooled, but not trained on."
        )
    elif not manifest["emotion"].isin(EMOTIONS).any():
        notes.append("None of its labels is a usual emotion. They stay as they are written.")
    return notes


def _install(workspace: Workspace, name: str, draft: Path, entry: dict[str, Any]) -> list[str]:
    """Put a checked copy in its place, name it in params.yaml, and hand it to DVC."""
    target, old = workspace.raw(name), draft.with_name("old")
    target.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as undo:
        for file in (workspace.params, target.with_name(f"{name}.dvc")):
            if file.exists():
                undo.callback(file.write_bytes, file.read_bytes())
            else:
                undo.callback(remove, file)
        if target.exists():
            undo.callback(shutil.move, shutil.move(target, old), target)
        undo.callback(remove, target)
        shutil.move(draft, target)
        with edit_params(workspace) as params:
            remove_entry(params, "downloads", name)
            set_entry(params, "corpora", name, entry)
        try:
            dvc.add(workspace, [target])
        except UserError as error:
            raise UserError(f"DVC could not add {name}, so nothing changed. {error}") from None
        undo.pop_all()
    return _set_aside(workspace, old, target)


def _set_aside(workspace: Workspace, old: Path, target: Path) -> list[str]:
    """What the new copy lacks or changes may exist nowhere else, so it is not deleted."""
    shelves = workspace.state / "replaced" / target.name
    shelf, kept = shelves / str(len(list(shelves.glob("*"))) + 1), 0
    for file in files_in(old) if old.exists() else []:
        name = file.relative_to(old)
        if not ((target / name).is_file() and filecmp.cmp(file, target / name, shallow=False)):
            (shelf / name).parent.mkdir(parents=True, exist_ok=True)
            file.replace(shelf / name)
            kept += 1
    where = shelf.relative_to(workspace.main.root)
    return (
        [f"It lacks or changes {kept:,} of its earlier files. They are in {where}."] if kept else []
    )
