"""Public corpora in their authors' layouts, read by the rules in `origins.PUBLIC`."""

import re
from pathlib import Path, PurePath
from typing import Self

from affetto.audio.files import files_in, has_sound_suffix, sounds_in
from affetto.data.origins import PUBLIC
from affetto.data.readers.annotations import read_annotations
from affetto.data.readers.base import Corpus, Entry, copy_files
from affetto.data.readers.kaldi import RECORDINGS
from affetto.data.readers.listed import Listed
from affetto.data.readers.sheet import Row, Sheet
from affetto.data.readers.sources import named_files, strays
from affetto.errors import Faults, some


class Public(Listed):
    def sheet_of(self, folder: Path, faults: Faults) -> Sheet:
        about, names, rows = PUBLIC[self.kind], clip_names(self.kind), []
        tables = tables_in(self.kind, folder).values()
        details = read_annotations(tables)
        files = named_files(folder, names, faults, _misnamed(folder, faults) | _mp3_twins(folder))
        has_lists = any(table.name == RECORDINGS for table in tables)
        if unlisted := [stem for stem in files if has_lists and stem not in details]:
            faults.notes.append(f"Left out, as no {RECORDINGS} lists them: {some(unlisted, 3)}.")
            files = {stem: file for stem, file in files.items() if stem in details}
        for stem, file in files.items():
            match = names.fullmatch(file.name)
            cells = {"emotion": ""} | (match.groupdict("") if match else {})
            cells["emotion"] = about.emotions.get(cells["emotion"], cells["emotion"])
            cells |= about.more(cells) | details.get(cells["speaker"], {}) | details.get(stem, {})
            rows.append(Row({"file": file.name} | cells, file.name, None, folder, file))
        fixed = {name: name for name in ("file", "emotion", "speaker", "sentence")}
        return Sheet(folder.name, rows, folder, fixed)

    def fitted_to(self, folder: Path) -> tuple[Self, list[str]]:
        return self, strays(folder, clip_names(self.kind))

    def copy_in(self, source: Path, entries: list[Entry], target: Path) -> Corpus:
        """A corpus that is known by its folders keeps its kind, since the copy may lack them."""
        if not PUBLIC[self.kind].place:
            return super().copy_in(source, entries, target)
        copy_files(tables_in(self.kind, source), target)
        return Corpus.copy_in(self, source, entries, target)


def clip_names(kind: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{PUBLIC[kind].stem})\.(?i:wav|flac|mp3)")


def belongs_to(kind: str, file: PurePath) -> bool:
    """Whether it is one of the corpus's tables, or one of its clips without loss."""
    is_clip = clip_names(kind).fullmatch(file.name) and file.suffix.lower() != ".mp3"
    return bool(is_clip or table_name(kind, file))


def table_name(kind: str, file: PurePath) -> str:
    """The end of its path, if it is one of the corpus's tables."""
    glob = next(filter(file.match, PUBLIC[kind].tables), "")
    return glob and "/".join(file.parts[-1 - glob.count("/") :])


def tables_in(kind: str, folder: Path) -> dict[str, Path]:
    others = (file for file in files_in(folder) if not has_sound_suffix(file))
    return {name: file for file in others if (name := table_name(kind, file))}


def _mp3_twins(folder: Path) -> set[Path]:
    """CREMA-D has every clip again as MP3."""
    sounds = sounds_in(folder)
    lossless = {file.stem for file in sounds if file.suffix.lower() in (".wav", ".flac")}
    return {file for file in sounds if file.suffix.lower() == ".mp3" and file.stem in lossless}


def _misnamed(folder: Path, faults: Faults) -> set[Path]:
    """BanglaSER's authors gave a clip in the folder `Actor 19` the name of one of actor 3's."""
    at_home = {
        file: file.stem.endswith(f"-{int(actor[1]):02}")
        for file in sounds_in(folder)
        if (actor := re.fullmatch(r"Actor[ _]?(\d+)", file.parent.name))
    }
    taken = {file.stem for file in at_home if at_home[file]}
    found = {file for file in at_home if not at_home[file] and file.stem in taken}
    if paths := sorted(f"{file.parent.name}/{file.name}" for file in found):
        faults.notes.append(f"Left out, as another actor's clip has its name: {some(paths, 3)}.")
    return found
