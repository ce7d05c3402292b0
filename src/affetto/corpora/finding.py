"""Which files of a folder count, for a corpus and for prediction alike."""

import os
from pathlib import Path

SOUND_SUFFIXES = {
    *(".wav", ".wave", ".flac", ".aif", ".aiff", ".au", ".caf", ".sph"),
    *(".mp3", ".ogg", ".oga", ".opus", ".m4a", ".mka", ".aac", ".wma", ".amr"),
    *(".3gp", ".webm", ".mp4", ".mkv", ".mov", ".avi", ".flv"),
}


def files_in(folder: Path) -> list[Path]:
    """All files, also behind links, but not those that systems and editors leave about."""
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        folders[:] = [] if real in seen else sorted(filter(_visible, folders))
        if real not in seen:
            files += [Path(parent, name) for name in names if _visible(name)]
        seen.add(real)
    return sorted(files)


def sounds_in(folder: Path) -> list[Path]:
    return [file for file in files_in(folder) if file.suffix.lower() in SOUND_SUFFIXES]


def _visible(name: str) -> bool:
    return not name.startswith((".", "~$", "__MACOSX"))
