"""Which bundle a user means."""

import time
from os import PathLike
from pathlib import Path

from affetto.errors import UserError
from affetto.workspace import Workspace

CHAMPION, DEFAULT = "champion", "whisper"
SWAP_SECONDS = 0.5


def find_bundle(name_or_path: str | PathLike[str] | None) -> Path:
    """A bare name is an experiment's first, and a folder's second."""
    given = None if name_or_path is None else Path(name_or_path).expanduser()
    if given and name_or_path != given.name:
        return given
    try:
        workspace = Workspace.find()
    except UserError:
        if given and given.is_dir():
            return given
        raise UserError(
            f"{Path.cwd()} is not in a workspace, so it has no models. "
            "Go to a workspace, or give the path of a bundle as the model."
        ) from None
    champion = workspace.bundle(CHAMPION)
    promoted = champion.with_suffix(".dvc").exists() or champion.exists()
    folder = workspace.bundle(given.name if given else CHAMPION if promoted else DEFAULT)
    if folder == champion and promoted and not champion.exists():
        time.sleep(SWAP_SECONDS)  # a promotion takes the folder away for an instant
        if not champion.exists():
            raise UserError(f"{champion}: the champion is not on this machine. Run `dvc pull`.")
    if folder.is_dir():
        return folder
    if given and given.is_dir():
        return given
    trained = sorted(path.parent.name for path in folder.parent.glob("[!.]*/bundle.json"))
    way_out = f"Choose one of: {', '.join(trained)}" if trained else "Train one with `affetto run`"
    raise UserError(f'There is no model "{folder.name}" in {folder.parent}. {way_out}.')
