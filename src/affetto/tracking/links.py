"""A second name for a folder whose files never change."""

import shutil
from pathlib import Path

from affetto.files import link


def link_folder(source: Path, target: Path) -> None:
    shutil.copytree(
        source, target, copy_function=lambda a, b: link(Path(a), Path(b)), dirs_exist_ok=True
    )
