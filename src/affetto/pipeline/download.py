"""A public corpus, from its URL or from a local copy."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from affetto.audio.files import files_in, sounds_in
from affetto.config import parse_kind
from affetto.data.download import Download, content_digest, fetch, fetch_lfs, lfs_checksum
from affetto.data.origins import PUBLIC
from affetto.data.readers import KINDS
from affetto.data.readers.base import copy_files, copy_sounds
from affetto.data.readers.public import belongs_to, clip_names, tables_in
from affetto.data.readers.ravdess import Channel, Ravdess
from affetto.data.readers.sources import ARCHIVES, Wanted, unpacked
from affetto.data.reading import read_corpus, read_new_corpus
from affetto.errors import Faults, UserError
from affetto.files import atomic_write, digest, link, remove
from affetto.pipeline.params import read_params
from affetto.pipeline.workspace import Workspace

# The variable that names a local copy, and the part of RAVDESS that is taken from it.
RAVDESS: dict[str, tuple[str, Channel]] = {
    "ravdess": ("RAVDESS", "speech"),
    "ravdess-song": ("RAVDESS_SONG", "song"),
}


def download_corpus(workspace: Workspace, key: str) -> None:
    download, copy = read_params(workspace).downloads[key], _local_copy(workspace, key)
    if copy:
        print(f"{key}: taking the copy at {copy}.", flush=True)
    else:
        print(f"{key}: downloading {download.url}\n{download.notice}".strip(), flush=True)
    with workspace.scratch() as scratch:
        if copy:
            folder = unpacked(copy, scratch, _wanted(download))
        else:
            folder = _downloaded(workspace, key, scratch)
        with atomic_write(workspace.raw(key)) as draft:
            if download.corpus:
                files = _checked_files(workspace, key, folder, copy)
                copy_files(files, draft, link if folder != copy else shutil.copyfile)
            elif key in RAVDESS:
                _copy_ravdess(workspace, key, folder, draft, checked=not copy)
            else:
                shutil.copytree(folder, draft, ignore=shutil.ignore_patterns(".git"))


def _wanted(download: Download) -> Wanted:
    return lambda file: not download.corpus or belongs_to(download.corpus, file)


def _checked_files(
    workspace: Workspace, key: str, folder: Path, copy: Path | None
) -> dict[str, Path]:
    """The clips and tables by their names in data/raw, which are the same for every source."""
    download = read_params(workspace).downloads[key]
    kind, source = download.corpus or key, copy or download.url
    way_out = (
        f"Give a whole copy, or take this one as it is with `affetto add {key} PATH`."
        if copy
        else _way_out(key)
    )
    tables = tables_in(kind, folder)
    try:
        clips = _clips(kind, folder, tables, workspace.cache)
    except UserError as error:
        raise UserError(f"{key}, from {source}:\n{error}\n{way_out}") from None
    if len(clips) < download.clips:
        raise UserError(
            f"{source} has {len(clips):,} of the {download.clips:,} clips of {key}. {way_out}"
        )
    if download.sha256 and (found := content_digest(clips)) != download.sha256:
        cause = f"their digest is {found}, and params.yaml expects {download.sha256}"
        if download.exact and not copy:
            raise UserError(f"{source} gave other clips of {key}: {cause}. {way_out}")
        print(f"{key}: all clips can be read and are taken, but scores may differ: {cause}.")
    return {file.name: file for file in clips} | tables


def _clips(kind: str, folder: Path, tables: dict[str, Path], cache: Path) -> set[Path]:
    """Each is decoded here, since DVC will not run this stage again. `prepare` reuses the work."""
    names = clip_names(kind)
    if not (sounds := [file for file in sounds_in(folder) if names.fullmatch(file.name)]):
        return set()
    if any(lfs_checksum(file) for file in sounds if belongs_to(kind, file)):
        raise UserError("It has Git LFS's pointers in place of recordings. Run `git lfs pull`.")
    settings = {"raw": kind, "kind": kind}
    if kind not in KINDS:
        if not (table := tables.get(name := PUBLIC[kind].tables[0])):
            raise UserError(f"It lacks {name}.")
        settings |= {"kind": "table", "table": table.relative_to(folder).as_posix()}
    reading = read_new_corpus(parse_kind(KINDS, settings, kind), kind, folder, cache)
    return {entry.file for entry in reading.entries}


def _copy_ravdess(workspace: Workspace, key: str, folder: Path, draft: Path, checked: bool) -> None:
    corpus = Ravdess(raw=key, kind="ravdess", channels=(RAVDESS[key][1],))
    # A bad local copy must stop this stage: once it has run, DVC will not run it again.
    listed = None if checked else read_corpus(corpus, key, folder, workspace.cache).entries
    draft.mkdir()
    copy_sounds(listed or corpus.entries(folder, Faults()), draft)


def obstacle(workspace: Workspace, key: str) -> str | None:
    """Why a corpus cannot be had, with the way out. A download waits for the stage in the cache."""
    if workspace.raw(key).exists() or _local_copy(workspace, key):
        return None
    try:
        with _fetched(workspace, key):
            return None
    except UserError as error:
        return str(error)


def _local_copy(workspace: Workspace, key: str) -> Path | None:
    def is_copy(path: Path) -> bool:
        return path.is_dir() or (path.is_file() and path.name.lower().endswith(ARCHIVES))

    if key in RAVDESS and (given := os.environ.get(RAVDESS[key][0])):
        if not is_copy(path := workspace.main.root / Path(given).expanduser()):
            raise UserError(f"{RAVDESS[key][0]}={given}: there is no such folder or archive.")
        return path
    if not (given := os.environ.get("CORPORA")):
        return None
    if not (folder := workspace.main.root / Path(given).expanduser()).is_dir():
        raise UserError(f"CORPORA={given}: there is no such folder.")
    return next(filter(is_copy, (folder / f"{key}{end}" for end in ("", *ARCHIVES))), None)


@contextmanager
def _fetched(workspace: Workspace, key: str) -> Iterator[Path]:
    download = read_params(workspace).downloads[key]
    path = urlsplit(download.url).path.lower()
    suffix = next((suffix for suffix in ARCHIVES if path.endswith(suffix)), ".zip")
    archive = workspace.state / "downloads" / f"{download.md5 or digest(download.url)}{suffix}"
    with FileLock(archive.with_suffix(".lock")):
        with _naming_the_way_out(key):
            fetch(download.url, archive, download.check)
        yield archive


def _downloaded(workspace: Workspace, key: str, scratch: Path) -> Path:
    """What has come is kept until all of it is there, so that the next run goes on from it."""
    download = read_params(workspace).downloads[key]
    with _fetched(workspace, key) as archive:
        folder, store = unpacked(archive, scratch, _wanted(download)), archive.with_suffix(".lfs")
        if download.lfs:
            tops = list(folder.iterdir())
            root = tops[0] if len(tops) == 1 else folder  # a repository's zip wraps it in a folder
            with _naming_the_way_out(key):
                fetch_lfs(files_in(folder), root, download.lfs, store)
        archive.unlink()
        remove(store)
    return folder


@contextmanager
def _naming_the_way_out(key: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{error} {_way_out(key)}") from None


def _way_out(key: str) -> str:
    way = (
        f"`make run {RAVDESS[key][0]}=PATH`"
        if key in RAVDESS
        else f"CORPORA=FOLDER, as FOLDER/{key},"
    )
    return f"Try again, or give a copy (a folder or zip) with {way} or `affetto add {key} PATH`."
