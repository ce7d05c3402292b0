"""Finding a pretrained encoder's files: in a folder, or on the Hugging Face Hub."""

import os
from pathlib import Path

from affetto.errors import UserError

WEIGHTS = "model.safetensors"


def encoder_folder(encoder: str) -> Path | None:
    """A queued trial runs in a folder of its own, and DVC_ROOT names the workspace."""
    folder = Path(os.environ.get("DVC_ROOT", "")) / Path(encoder).expanduser()
    if folder.is_dir():
        return folder
    if encoder.startswith((".", "/", "~")):
        raise UserError(f'There is no folder "{encoder}" for the encoder.')
    return None


def encoder_file(encoder: str, name: str) -> Path:
    if folder := encoder_folder(encoder):
        return folder / name
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils import logging

    logging.set_verbosity_error()
    try:
        # A copy on disk is never refreshed, so features do not change under a finished experiment.
        path = try_to_load_from_cache(encoder, name)
        return Path(path if isinstance(path, str) else hf_hub_download(encoder, name))
    except Exception as error:  # each layer of the client has its own kinds
        raise unavailable(encoder, error) from None


def unavailable(encoder: str, error: Exception) -> UserError:
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    return UserError(
        f'The encoder "{encoder}" could not be downloaded ({cause}). Check its name and your '
        "connection to huggingface.co, or set `encoder` in params.yaml to a folder that holds it."
    )
