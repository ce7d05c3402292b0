"""Downloads that go on where they stopped, and are checked: archives, and files in Git LFS."""

import hashlib
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import quote

import requests
from pydantic import Field, model_validator
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from affetto.config import Settings
from affetto.data.origins import PUBLIC
from affetto.distribution import VERSION
from affetto.errors import UserError, some
from affetto.files import draft_beside, file_hash, link
from affetto.parallel import thread_map
from affetto.progress import progress, reporting

TIMEOUT_SECONDS = 20
CHUNK_BYTES = 1 << 16
CONNECTIONS = 8
POINTER_BYTES = 1024  # Git LFS keeps its pointers below this
POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:([0-9a-f]{64})\s")
# A busy server is asked again, when it says to. With no connection, the failure comes at once.
RETRY = Retry(
    total=4,
    connect=0,
    read=False,
    other=0,
    status_forcelist=(429, 500, 502, 503, 504),
    backoff_factor=1,
    retry_after_max=120,
    raise_on_status=False,
)


Url = Annotated[str, Field(pattern="^https?://")]
Check = Callable[[Path], str]  # what is wrong with a file, or nothing


class Download(Settings):
    """An entry of `downloads`: an archive with an `md5`, or the zip of a public `corpus`."""

    url: Url
    md5: str | None = Field(None, pattern="^[0-9a-f]{32}$")
    corpus: str | None = None  # only the clips and tables that its reader takes are kept
    clips: int = Field(1, ge=1)  # how many a whole copy has
    sha256: str | None = Field(None, pattern="^[0-9a-f]{64}$")  # their `content_digest`
    exact: bool = True  # if not, another digest is only pointed out
    lfs: tuple[Url, ...] = ()  # folders that serve the files for which the zip has pointers
    notice: str = ""  # what the authors ask of those who download it

    @model_validator(mode="after")
    def _can_be_checked(self) -> Self:
        known = [name for name in PUBLIC if PUBLIC[name].emotions or PUBLIC[name].tables]
        if self.corpus and self.corpus not in known:
            raise ValueError(f"`corpus` must be one of {', '.join(known)}.")
        if not self.md5 and not (self.corpus and self.sha256):
            raise ValueError("give the archive's `md5`, or a `corpus` and its clips' `sha256`.")
        if not self.corpus and (unused := self.model_fields_set - {"url", "md5", "notice"}):
            raise ValueError(f"{some(sorted(unused))} can be given only with a `corpus`.")
        return self

    def check(self, archive: Path) -> str:
        if not self.md5:
            return _zip_fault(archive)
        found = file_hash(archive)
        return f"its MD5 is {found}, and params.yaml expects {self.md5}" * (found != self.md5)


def _zip_fault(path: Path) -> str:
    """A host builds such a zip on request, so only the checksums inside it are stable."""
    try:
        with zipfile.ZipFile(path) as archive:
            return "it is a damaged zip archive" if archive.testzip() else ""
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError):
        return "it is no whole zip archive"


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def content_digest(files: Iterable[Path]) -> str:
    """The SHA-256 of what `sha256sum` prints for the files by name, whatever their folders."""
    files = sorted(files, key=lambda file: file.name)
    sums = zip(thread_map(_sha256, files), files, strict=True)
    return hashlib.sha256(
        "".join(f"{own}  {file.name}\n" for own, file in sums).encode()
    ).hexdigest()


def lfs_checksum(file: Path) -> str | None:
    """The SHA-256 of the real file, if this is only Git LFS's pointer to it."""
    found = file.stat().st_size < POINTER_BYTES and POINTER.match(file.read_bytes())
    return found[1].decode() if found else None


def fetch_lfs(pointers: list[Path], root: Path, urls: Iterable[str], store: Path) -> None:
    """Put the real files in the place of pointers. Each waits in `store` until all have come."""
    sources = list(urls)
    checksums = {file: own for file in pointers if (own := lfs_checksum(file))}
    wanted = {own: file.relative_to(root).as_posix() for file, own in checksums.items()}

    def fetch_one(checksum: str) -> None:
        nonlocal sources

        def check(file: Path) -> str:
            return "" if _sha256(file) == checksum else "its SHA-256 is not that in its pointer"

        failures, order = [], sources
        for source in order:
            url = f"{source.rstrip('/')}/{quote(wanted[checksum])}"
            try:
                return fetch(url, store / checksum, check, quiet=True)
            except UserError as error:
                failures.append(str(error))
                # A host that is over its quota would otherwise be asked first for every file.
                sources = [*(other for other in order if other != source), source]
        raise UserError(" ".join(failures))

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        try:
            title = f"Downloading {len(wanted):,} files"
            list(progress(pool.map(fetch_one, wanted), title, len(wanted)))
        finally:
            pool.shutdown(cancel_futures=True)
    for file, checksum in checksums.items():
        file.unlink()
        link(store / checksum, file)


def fetch(url: str, target: Path, check: Check, quiet: bool = False) -> None:
    """Bring `target` to the whole file. What has come is kept if the line breaks."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.touch()
    if target.stat().st_size and not check(target):
        return
    restarted = False
    while True:
        had = target.stat().st_size
        try:
            _append(url, target, check, quiet)
        except requests.RequestException as error:
            if target.stat().st_size <= had:
                raise _failure(url, error) from None
            continue
        if not (cause := check(target)):
            return
        target.write_bytes(b"")
        if restarted or not had:
            raise _other_file(url, cause)
        restarted = True  # the earlier part may have been of another file


def _append(url: str, target: Path, check: Check, quiet: bool) -> None:
    offset = target.stat().st_size
    headers = {"User-Agent": f"affetto/{VERSION}", "Accept-Encoding": "identity"}
    headers |= {"Range": f"bytes={offset}-"} if offset else {}
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=RETRY))
        with session.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as response:
            if offset and response.status_code == requests.codes.range_not_satisfiable:
                return
            response.raise_for_status()
            if response.headers.get("Content-Type", "").startswith("text/html"):
                raise UserError(f"{url} gave a web page, and not the file.")
            if not offset or response.status_code == requests.codes.partial_content:
                _receive(response, target, quiet)
                return
            # This may be a notice and not the file, so the part stays until there is a better.
            with draft_beside(target) as draft:
                try:
                    _receive(response, draft, quiet)
                except requests.RequestException:
                    if draft.stat().st_size > offset:
                        draft.replace(target)
                    raise
                if cause := check(draft):
                    raise _other_file(url, cause)
                draft.replace(target)


def _receive(response: requests.Response, path: Path, quiet: bool) -> None:
    length = int(response.headers.get("Content-Length", 0))
    with path.open("ab") as file:
        total = length and file.tell() + length
        title = f"Downloading {total / 1e6:,.0f} MB" if total else "Downloading"
        with nullcontext() if quiet else reporting(title, lambda: total and file.tell() / total):
            file.writelines(response.iter_content(CHUNK_BYTES))


def _other_file(url: str, cause: str) -> UserError:
    return UserError(f"{url} gave another file: {cause}.")


def _failure(url: str, error: requests.RequestException) -> UserError:
    if error.response is not None:
        cause = f"the server answered {error.response.status_code} {error.response.reason}"
    elif isinstance(error, requests.Timeout):
        cause = f"the server did not answer in {TIMEOUT_SECONDS} s"
    elif isinstance(error, requests.exceptions.SSLError):
        cause = "the server's certificate could not be verified"
    else:
        cause = "there is no connection to the server, or it broke"
    return UserError(f"{url} could not be downloaded: {cause}.")
