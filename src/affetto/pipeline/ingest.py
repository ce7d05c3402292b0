"""Taking a corpus in: all of it arrives, or the workspace stays as it was."""

import re
import shlex
import shutil
from pathlib import Path
from typing import Any

from affetto.audio.files import files_in
from affetto.config import parse_kind
from affetto.data.manifest import describe_with_duplicates
from affetto.data.readers import KINDS
from affetto.data.readers.base import Corpus
from affetto.data.readers.detect import could_be, detect, from_source
from affetto.data.readers.listed import TABLE
from affetto.data.readers.sheet import WORKBOOKS
from affetto.data.readers.sources import unpacked
from affetto.data.reading import Reading, read_new_corpus
from affetto.errors import UserError, some
from affetto.files import file_hash, replace_all
from affetto.pipeline import dvc
from affetto.pipeline.integrity import locked_stages
from affetto.pipeline.ownership import Inventory, back_up, files_at, refuse_links
from affetto.pipeline.params import NAME, edit_params, read_params, remove_entry, set_entry
from affetto.pipeline.runner import locked, wait_for_dvc
from affetto.pipeline.workspace import Workspace, ignore

# These say who is heard in a corpus, whatever its layout. All other settings say how it is read.
ABOUT = {"voices", "credit", "licence", "acted", "demo"}
# These describe one copy of a corpus, and do not carry over to the next.
OF_THE_COPY = {"raw", "partial", "added_with"}
DETECTED = ("table", "folders", "ravdess", "demos")
FLAGS = {"columns": "--column", "channels": "--song", "clips": "--all"}


def add_corpus(
    workspace: Workspace, name: str, path: Path, *, forget: bool = False, **settings: Any
) -> str:
    """Do what `affetto add` does, with a reader's settings, and give what it has to say."""
    if not re.fullmatch(NAME, name):
        raise UserError(f'"{name}" cannot name a corpus. Use letters, digits, "-" and "_".')
    workspace = Workspace(workspace.root.resolve())
    target, path = workspace.raw(name), path.expanduser().absolute()
    with locked(workspace), workspace.scratch() as scratch:
        source = unpacked(path, scratch)
        wait_for_dvc(workspace)
        params = read_params(workspace)
        if name in params.pools or name in params.augmentations:
            raise UserError(f'"{name}" names a pool or an augmentation. Choose another name.')
        refuse_links(workspace, target)
        in_place = (source if source.is_dir() else source.parent).resolve() == target
        before = params.corpora.entries.get(name, {})
        given = from_source(settings, source)
        earlier = {} if forget else _earlier_options(before, source, given, in_place)
        options, reused = _merged(earlier, given)
        notes = [f"Read as before, with {reused}. --forget drops these."] if reused else []
        try:
            folder, found = detect(source, options)
            about = {key: before[key] for key in ABOUT & before.keys()}
            corpus = parse_kind(
                KINDS, about | found | {"raw": name}, f"{name}, read as {found['kind']}"
            )
            reading = read_new_corpus(corpus, name, folder, workspace.cache)
        except UserError as error:
            raise UserError("\n".join([str(error), *notes])) from None
        corpus, draft = reading.corpus, scratch / workspace.relative(target)
        if in_place:
            _check_self_contained(workspace, target, reading)
            shutil.copytree(target, draft, ignore=shutil.ignore_patterns(".git"))
            added_with = {} if forget else before.get("added_with", {})
        else:
            corpus = corpus.copy_in(folder, reading.entries, draft)
            added_with = _to_remember(reading.corpus, corpus, options)
        entry = corpus.model_copy(update={"added_with": added_with}).model_dump(
            mode="json", exclude_defaults=True
        )
        notes += reading.notes + _install(workspace, scratch, draft, entry, in_place)
    if reading.manifest["emotion"].nunique() > 1:
        notes.append(f"Train on it with `affetto run{f' --corpus {name}' * (name != 'ravdess')}`.")
    described = describe_with_duplicates(reading.manifest)
    return "\n".join([f"Added {name} (kind: {reading.corpus.kind}): {described}", *notes])


def _to_remember(original: Corpus, copy: Corpus, options: dict[str, Any]) -> dict[str, Any]:
    """The options for the user's own files, where the copy is read with others."""
    if copy == original:
        return {}
    own = original.model_dump(mode="json", include={"kind", *options} - ABOUT - OF_THE_COPY)
    plain = copy.model_dump(exclude_defaults=True).keys() <= {"raw", "kind", *ABOUT}
    return {} if plain and own == {"kind": "table"} else own


def _earlier_options(
    before: dict[str, Any], source: Path, given: dict[str, Any], in_place: bool
) -> dict[str, Any]:
    """Those that fit the new files. Without them, the same table could be read differently."""
    stored = before if in_place else before.get("added_with", before)
    earlier = {key: stored[key] for key in stored.keys() - ABOUT - OF_THE_COPY}
    kind = earlier.setdefault("kind", "table")
    files = [source] if source.is_file() else files_in(source)
    if not before or given.get("kind", kind) != kind or not could_be(kind, source, files):
        return {key: earlier[key] for key in ("map",) if key in earlier}
    if not any(file.suffix.lower() in WORKBOOKS for file in files):
        earlier.pop("sheet", None)
    if kind == "table" and in_place:
        earlier.setdefault("table", TABLE)
    table = earlier.get("table")
    if (
        source.is_file()
        or not isinstance(table, str)
        or not (kind == "audformat" or (source / table).is_file())
    ):
        earlier.pop("table", None)
    if len(earlier.get("channels", [])) < 2:
        earlier.pop("channels", None)
    # With nothing but its kind to go by, a folder is looked at afresh.
    return {} if earlier.keys() == {"kind"} and kind in DETECTED else earlier


def _merged(earlier: dict[str, Any], given: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The options, and those that come from last time as they would be typed."""
    options, words = earlier | given, []
    for key, value in sorted(earlier.items()):
        flag = FLAGS.get(key, f"--{key.replace('_', '-')}")
        if isinstance(value, dict):
            options[key] = value | given.get(key, {})
            reused = (
                f"{old}={new or ''}" for old, new in value.items() if old not in given.get(key, {})
            )
            words += [word for pair in reused for word in (flag, pair)]
        elif key not in given and key != "kind" and value not in (None, TABLE):
            words += [flag] if value is True or key in FLAGS else [flag, str(value)]
    return options, shlex.join(words)


def _check_self_contained(workspace: Workspace, folder: Path, reading: Reading) -> None:
    links = [file for file in files_at(folder) if file.is_symlink()]
    away = {e.file for e in reading.entries if not e.file.resolve().is_relative_to(folder)}
    if links or away:
        raise UserError(
            f"{workspace.relative(folder)} cannot be versioned where it is, as it leads to files "
            f"elsewhere: {some(map(str, links or sorted(away)), 3)}. Add it under another name."
        )


def _install(
    workspace: Workspace, scratch: Path, draft: Path, entry: dict[str, Any], in_place: bool
) -> list[str]:
    """The copy is in DVC's cache before its folder, its pointer and params.yaml change together."""
    name, target = draft.name, workspace.raw(draft.name)
    lost = [] if in_place else _replaced_files(workspace, target, draft)
    try:
        with dvc.repository(workspace) as repo:
            outs = [out for out in repo.index.outs if target.is_relative_to(out.fs_path)]
        if others := {out.stage.addressing for out in outs if Path(out.fs_path) != target}:
            raise UserError(f"{some(others)} writes a folder that holds it.")
        dvc.store(workspace, scratch, draft)
    except UserError as error:
        raise UserError(f"DVC could not add {name}, so nothing changed. {error}") from None
    places: dict[Path, Path | None] = {} if in_place else {target: draft}
    places[dvc.pointer(target)] = dvc.pointer(draft)
    with edit_params(workspace, edited := scratch / "params.yaml") as params:
        remove_entry(params, "downloads", name)
        set_entry(params, "corpora", name, entry)
    if edited.exists():
        places[workspace.params] = edited
    backup = back_up(workspace, name, target, lost)
    ignore(target)
    replace_all(places, scratch)
    if not lost:
        return []
    return [f"It lacks or changes {len(lost):,} of its earlier files. They are in {backup}."]


def _replaced_files(workspace: Workspace, target: Path, draft: Path) -> list[Path]:
    """What the new copy lacks or changes. It may exist nowhere else, so it is not just deleted."""
    name = target.name
    downloaded = locked_stages(workspace).get(f"download@{name}", {}).get(target)
    with Inventory(workspace) as inventory:
        _, foreign = inventory.edited_and_foreign(target, dvc.pointed(target) or downloaded)
        if foreign:
            raise UserError(
                f"data/raw/{name} holds files that affetto did not put there: "
                f"{some(map(workspace.relative, foreign), 5)}. Move them away, or choose another "
                f"name. `affetto add {name} data/raw/{name}` takes that folder as it is."
            )
        old = inventory.hashes(files_at(target))
    twins = {file: draft / file.relative_to(target) for file in old}
    return [f for f, twin in twins.items() if not twin.is_file() or file_hash(twin) != old[f]]
