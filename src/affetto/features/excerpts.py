"""The lower layers of a large checkpoint, downloaded alone and at a pinned revision.

A safetensors file lists where each tensor lies, so the rest of it need never be fetched.
"""

import fcntl
import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from affetto.distribution import VERSION
from affetto.errors import UserError
from affetto.progress import reporting

WEIGHTS = "model.safetensors"
TIMEOUT_SECONDS = 120
BLOCK_BYTES = 1 << 20

Span = tuple[int, int]  # of bytes: the first, and the one after the last


@dataclass(frozen=True)
class Excerpt:
    repository: str
    revision: str
    layers: int
    sha256: str  # of the excerpt
    licence: str

    @property
    def folder(self) -> Path:
        return user_cache() / "encoders" / self.sha256[:16]

    def holds(self, tensor: str) -> bool:
        layer = re.match(r"model\.encoder\.layers\.(\d+)\.", tensor)
        return int(layer[1]) < self.layers if layer else tensor.startswith("model.encoder.")


EXCERPTS = {
    "whisper-medium-12": Excerpt(
        "openai/whisper-medium",
        "abdf7c39ab9d0397620ccaea8974cc764cd0953e",
        12,
        "781d9f70c0f174404c4b47c45434908425753d3a99ad74ea0c35109878f08eb9",
        "Apache 2.0",
    )
}


def user_cache() -> Path:
    """For what is downloaded once and serves every workspace. It holds nobody's voice."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "affetto"


@contextmanager
def locking(path: Path) -> Iterator[None]:
    """One process at a time makes a thing in that cache. affetto-lite has no room for filelock."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def fetch_excerpt(excerpt: Excerpt) -> Path:
    """Its folder. A download that was cut short goes on where it stopped."""
    target = excerpt.folder / WEIGHTS
    if target.exists():
        return excerpt.folder
    with locking(target):
        if not target.exists():
            try:
                _download(excerpt, part := target.with_suffix(".part"))
            except UserError:
                raise
            except Exception as error:  # sockets, HTTP and JSON each have their own kinds
                cause = str(error).strip().partition("\n")[0] or type(error).__name__
                raise _failure(excerpt, cause) from None
            part.replace(target)
    return excerpt.folder


def _download(excerpt: Excerpt, part: Path) -> None:
    header, spans = _layout(excerpt)
    total = len(header) + sum(end - first for first, end in spans)
    print(
        f"Downloading {total / 1e6:,.0f} MB of {excerpt.repository} into {user_cache()}, once.",
        file=sys.stderr,
        flush=True,
    )
    with part.open("ab") as file, reporting("Downloading", lambda: file.tell() / total):
        file.write(header[file.tell() :])
        reached = len(header)
        for first, end in spans:
            reached += end - first
            if (lacking := reached - file.tell()) > 0:
                file.writelines(_read(excerpt, end - lacking, end))
    with part.open("rb") as whole:
        if hashlib.file_digest(whole, "sha256").hexdigest() != excerpt.sha256:
            part.unlink()
            raise _failure(excerpt, "what came was not the expected file")


def _layout(excerpt: Excerpt) -> tuple[bytes, list[Span]]:
    """The excerpt's own header, and the spans of the checkpoint that follow it."""
    start = 8 + int.from_bytes(b"".join(_read(excerpt, 0, 8)), "little")
    listed = json.loads(b"".join(_read(excerpt, 8, start)))
    tensors = {name: about for name, about in listed.items() if excerpt.holds(name)}
    spans: list[Span] = []
    size = 0
    for about in sorted(tensors.values(), key=lambda about: about["data_offsets"]):
        first, end = (start + offset for offset in about["data_offsets"])
        about["data_offsets"] = [size, size := size + end - first]
        spans.append((spans.pop()[0] if spans and spans[-1][1] == first else first, end))
    text = json.dumps(tensors, sort_keys=True).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text, spans


def _read(excerpt: Excerpt, first: int, end: int) -> Iterator[bytes]:
    """Without the Hub's own client, which would make affetto-lite 27 MB larger."""
    from urllib.request import Request, urlopen

    if os.environ.get("HF_HUB_OFFLINE", "").upper() in ("1", "ON", "YES", "TRUE"):
        raise _failure(excerpt, "HF_HUB_OFFLINE is set")
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co").rstrip("/")
    url = f"{hub}/{excerpt.repository}/resolve/{excerpt.revision}/{WEIGHTS}"
    headers = {"Range": f"bytes={first}-{end - 1}", "User-Agent": f"affetto/{VERSION}"}
    with urlopen(Request(url, headers=headers), timeout=TIMEOUT_SECONDS) as response:
        if response.status != 206:
            raise _failure(excerpt, f"the server answered {response.status}, not with a part")
        while block := response.read(min(BLOCK_BYTES, end - first)):
            first += len(block)
            yield block
    if first < end:
        raise _failure(excerpt, "the connection broke")


def _failure(excerpt: Excerpt, cause: str) -> UserError:
    return UserError(
        f"The encoder {excerpt.repository} could not be downloaded ({cause}). Check your "
        "connection to huggingface.co and try again: it goes on where it stopped. With no "
        f"connection, copy {user_cache()} from a machine that has used the model."
    )
