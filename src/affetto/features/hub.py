"""Finding a pretrained encoder's files, in a folder or on the Hugging Face Hub, and their hash."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from affetto.errors import UserError
from affetto.features.excerpts import EXCERPTS, WEIGHTS, fetch_excerpt
from affetto.files import digest, read_json

INDEX = ".index.json"
# In the order in which transformers looks for them.
WEIGHT_FILES = (WEIGHTS, WEIGHTS + INDEX, "pytorch_model.bin", "pytorch_model.bin" + INDEX)

Needs = Sequence[Sequence[str]]  # for each file of settings, the names that it may have


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    weights: tuple[Path, ...]  # one file, or its shards
    settings: tuple[Path, ...]

    def hash(self) -> str:
        """Of the content alone, so it is the same in any folder and in any revision."""
        return digest([_sha256(path) for path in (*self.weights, *self.settings)])


def find_checkpoint(encoder: str, needs: Needs = ()) -> Checkpoint:
    """A copy on disk is never refreshed, so features do not change under a finished experiment."""
    if encoder in EXCERPTS:
        fetch_excerpt(EXCERPTS[encoder])
    if folder := encoder_folder(encoder):
        return _gather(encoder, needs, partial(_in_folder, folder))
    return local_checkpoint(encoder, needs) or _gather(encoder, needs, _Download(encoder))


def local_checkpoint(encoder: str, needs: Needs = ()) -> Checkpoint | None:
    with suppress(UserError):
        folder = encoder_folder(encoder)
        find = partial(_in_folder, folder) if folder else partial(_in_cache, encoder)
        return _gather(encoder, needs, find)
    return None


def encoder_folder(encoder: str) -> Path | None:
    """A queued trial runs in a folder of its own, and DVC_ROOT names the workspace."""
    if encoder in EXCERPTS:
        return EXCERPTS[encoder].folder
    folder = Path(os.environ.get("DVC_ROOT", "")) / Path(encoder).expanduser()
    if folder.is_dir():
        return folder
    if encoder.startswith((".", "/", "~")):
        raise UserError(f'There is no folder "{encoder}" for the encoder.')
    return None


def encoder_file(encoder: str, name: str) -> Path:
    return find_checkpoint(encoder).folder / name


def unreadable(encoder: str, error: Exception) -> UserError:
    return UserError(
        f'The encoder "{encoder}" cannot be read ({_cause(error)}). '
        "Copy or download it again, or choose another `encoder` in params.yaml."
    )


def incomplete(encoder: str, missing: str) -> UserError:
    return UserError(
        f'The encoder "{encoder}" lacks {missing}. Choose a whole checkpoint as `encoder` in '
        "params.yaml, as transformers' `save_pretrained` writes it."
    )


def _gather(encoder: str, needs: Needs, find: Callable[[str], Path | None]) -> Checkpoint:
    def first(names: Sequence[str]) -> Path:
        if path := next(filter(None, map(find, names)), None):
            return path
        raise incomplete(encoder, " or ".join(names))

    settings = tuple(map(first, needs))
    main = first(WEIGHT_FILES)
    if not main.name.endswith(INDEX):
        return Checkpoint(main.parent, (main,), settings)
    return Checkpoint(main.parent, tuple(first([n]) for n in _shards(encoder, main)), settings)


def _shards(encoder: str, index: Path) -> Iterator[str]:
    try:
        return iter(sorted(set(read_json(index)["weight_map"].values())))
    except (ValueError, KeyError) as error:
        raise unreadable(encoder, error) from None


def _in_folder(folder: Path, name: str) -> Path | None:
    return folder / name if (folder / name).is_file() else None


def _in_cache(encoder: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        path = try_to_load_from_cache(encoder, name)
    except ValueError as error:  # no name that the Hub allows
        raise _unavailable(encoder, error) from None
    return Path(path) if isinstance(path, str) else None


@dataclass
class _Download:
    """Fetches files of one revision: that of the first."""

    encoder: str
    revision: str | None = None

    def __call__(self, name: str) -> Path | None:
        from huggingface_hub import errors, hf_hub_download
        from huggingface_hub.utils import logging

        logging.set_verbosity_error()
        try:
            path = Path(hf_hub_download(self.encoder, name, revision=self.revision))
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.GatedRepoError:
            raise UserError(
                f'The encoder "{self.encoder}" is gated. Accept its terms on its page at '
                "huggingface.co, and then run `hf auth login` or set HF_TOKEN."
            ) from None
        except Exception as error:  # each layer of the client has its own kinds
            raise _unavailable(self.encoder, error) from None
        self.revision = self.revision or path.parent.name
        return path


def _unavailable(encoder: str, error: Exception) -> UserError:
    return UserError(
        f'The encoder "{encoder}" could not be downloaded ({_cause(error)}). Check its name and '
        "your connection to huggingface.co, or set `encoder` in params.yaml to a folder that "
        "holds it."
    )


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _sha256(path: Path) -> str:
    """The Hub's cache names a large file by this hash, which spares reading it."""
    if path.is_symlink() and (blob := re.search(r"\bblobs/(\w{64})$", path.readlink().as_posix())):
        return blob[1]
    status = path.stat()
    return _read_sha256(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _read_sha256(path: Path, *_stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
