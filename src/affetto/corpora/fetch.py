"""A download that goes on where it stopped, and is checked."""

from pathlib import Path

import requests
from pydantic import Field
from rich.console import Console
from rich.progress import DownloadColumn, Progress

from affetto.config import Settings
from affetto.errors import UserError
from affetto.files import file_hash

TIMEOUT_SECONDS = 20
CHUNK_BYTES = 1 << 16


class Download(Settings):
    url: str = Field(pattern="^https?://")
    md5: str = Field(pattern="^[0-9a-f]{32}$")


def fetch(download: Download, target: Path) -> None:
    """Bring `target` to the whole file. What has come is kept if the line breaks."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.touch()
    doubtful = target.stat().st_size > 0  # an earlier run's part may be of another file
    while file_hash(target) != download.md5:
        had = target.stat().st_size
        try:
            _append(download, target, had)
        except requests.RequestException as error:
            if target.stat().st_size <= had:
                raise _failure(download, error) from None
            continue
        if (found := file_hash(target)) != download.md5:
            target.write_bytes(b"")
            if not doubtful:
                cause = f"its MD5 is {found}, and params.yaml expects {download.md5}"
                raise UserError(f"{download.url} gave another file: {cause}.")
            doubtful = False


def _request(download: Download, offset: int) -> requests.Response:
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={offset}-"} if offset else {})
    return requests.get(download.url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS)


def _append(download: Download, target: Path, offset: int) -> None:
    with _request(download, offset) as response:
        if offset and response.status_code == requests.codes.range_not_satisfiable:
            return
        response.raise_for_status()
        if response.status_code != requests.codes.partial_content:
            offset = 0
        length = int(response.headers.get("Content-Length", 0))
        console = Console(stderr=True)
        columns = (*Progress.get_default_columns(), DownloadColumn())
        bar = Progress(*columns, console=console, disable=not console.is_terminal)
        with bar, target.open("ab" if offset else "wb") as file:
            task = bar.add_task("Downloading", total=length and offset + length, completed=offset)
            for chunk in response.iter_content(CHUNK_BYTES):
                bar.advance(task, file.write(chunk))


def _failure(download: Download, error: requests.RequestException) -> UserError:
    if error.response is not None:
        cause = f"the server answered {error.response.status_code} {error.response.reason}"
    elif isinstance(error, requests.Timeout):
        cause = f"the server did not answer in {TIMEOUT_SECONDS} s"
    elif isinstance(error, requests.exceptions.SSLError):
        cause = "the server's certificate could not be verified"
    else:
        cause = "there is no connection to the server, or it broke"
    return UserError(f"{download.url} could not be downloaded: {cause}.")
