"""Finding files in a folder or an archive, however they are nested."""

import filecmp
import re
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Container
from lzma import LZMAError
from pathlib import Path, PurePosixPath

from affetto.audio import read_sound
from affetto.audio.files import files_in, sounds_in
from affetto.data.duplicates import sound_hash
from affetto.errors import Faults, UserError, some

ARCHIVES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
Wanted = Callable[[PurePosixPath], bool]


def unpacked(source: Path, scratch: Path, wanted: Wanted = lambda _: True) -> Path:
    """An archive's `wanted` files, unpacked under `scratch`. Anything else is given as it is."""
    if not source.exists():
        raise UserError(f"{source}: there is no such file or folder.")
    if source.is_dir() or not source.name.lower().endswith(ARCHIVES):
        return source
    folder = Path(tempfile.mkdtemp(dir=scratch))
    try:
        (_unzip if source.suffix.lower() == ".zip" else _untar)(source, folder, wanted)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, LZMAError, EOFError) as error:
        raise UserError(f"{source} is damaged or cut short ({error}). Get it again.") from None
    except (RuntimeError, OSError) as error:  # a password, an unknown compression, a full disk
        raise UserError(f"{source}: {error}. Unpack it, and give the folder.") from None
    return folder


def _unzip(source: Path, folder: Path, wanted: Wanted) -> None:
    with zipfile.ZipFile(source) as archive:
        members = [own for own in archive.infolist() if wanted(PurePosixPath(own.filename))]
        check_room(source, sum(member.file_size for member in members), folder)
        archive.extractall(folder, members)


def _untar(source: Path, folder: Path, wanted: Wanted) -> None:
    """Plain files only, so that none lands outside. Python 3.11.2 has no `filter` to see to it."""
    with tarfile.open(source) as archive:
        size, members = 0, []
        for member in (own for own in archive if wanted(PurePosixPath(own.name))):
            check_room(source, size := size + member.size, folder)
            members.append(member)
        for member in members:
            outside = UserError(f'{source}: "{member.name}" leads out of the archive.')
            if ".." in (parts := PurePosixPath(member.name.lstrip("/")).parts):
                raise outside
            try:
                content = archive.extractfile(member)  # of a link, that of the member it names
            except KeyError:
                raise outside from None
            if content:
                (target := folder.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as copy:
                    shutil.copyfileobj(content, copy)


def check_room(source: Path, size: int, folder: Path) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise UserError(
            f"{source} unpacks to {size / 1e6:,.0f} MB or more, and the disk of {folder.parent} "
            f"has {free / 1e6:,.0f} MB free. Make room, or unpack it elsewhere and give the folder."
        )


def named_files(
    folder: Path, pattern: re.Pattern[str], faults: Faults, but: Container[Path] = ()
) -> dict[str, Path]:
    """The files whose names fit, by stem. Of several copies of a clip, one is taken."""
    copies = defaultdict(list)
    for file in files_in(folder):
        if pattern.fullmatch(file.name) and file not in but:
            copies[file.stem].append(file)
    chosen = {}
    for stem, files in sorted(copies.items()):
        chosen[stem], *others = sorted(files, key=lambda file: file.suffix.lower() != ".wav")
        for other in others:
            if not _same_sound(chosen[stem], other):
                pair = " and ".join(str(file.relative_to(folder)) for file in (chosen[stem], other))
                faults.add("copies", f"{pair} should be one clip, but differ. Remove the bad one.")
    return chosen


def strays(folder: Path, pattern: re.Pattern[str]) -> list[str]:
    """A sentence on the sound files that `named_files` passes over, if there are any."""
    names = [file.name for file in sounds_in(folder) if not pattern.fullmatch(file.name)]
    return [f"Left out, as their names are not the corpus's: {some(names, 5)}."] if names else []


def _same_sound(one: Path, other: Path) -> bool:
    try:
        return filecmp.cmp(one, other, shallow=False) or (
            sound_hash(read_sound(one)) == sound_hash(read_sound(other))
        )
    except UserError:
        return False
