"""Telling what kind of corpus a path holds."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from affetto.audio.files import files_in, has_sound_suffix
from affetto.config import parse
from affetto.data.labels import EMOTIONS, emotion_name
from affetto.data.origins import PUBLIC, corpora_among, stems_of
from affetto.data.readers import KINDS, audformat, kaldi
from affetto.data.readers.headings import split_in
from affetto.data.readers.patterns import pattern_fields
from affetto.data.readers.records import PARQUET
from affetto.data.readers.sheet import SPREADSHEETS
from affetto.data.readers.table import SUFFIXES, Table
from affetto.data.readers.tiers import EXPORTED, Audacity, Elan, Praat, Tiers
from affetto.errors import UserError, some

KINDS_TAKEN = (
    "Give a table of clips, a folder of recordings, a Kaldi or audformat folder, or the files of "
    "ELAN, Praat or Audacity."
)
TIERS: dict[str, type[Tiers]] = {"elan": Elan, "praat": Praat, "audacity": Audacity}
SORTED_BY_EMOTION = ("tess", "turev-db", "urdu")  # by their authors
MOST_TRIED = 200  # tables: a corpus may have a JSON file for each of its clips


def detect(source: Path, given: Mapping[str, Any]) -> tuple[Path, dict[str, Any]]:
    """The folder to read, and its settings: those `given`, and what its files show."""
    if source.is_file():
        return source.parent, _of_a_file(source) | dict(given)
    files = files_in(source)
    headers = [file for file in files if file.name == audformat.HEADER]
    if len(headers) == 1 and given.get("kind", "audformat") == "audformat":
        return headers[0].parent, {"kind": "audformat", **given}
    sounds = list(filter(has_sound_suffix, files))
    tables = [file for file in files if file.suffix.lower() in SUFFIXES]
    kind = given.get("kind") or ("table" if given.keys() & {"table", "sheet"} else None)
    listing = [] if kind not in (None, "table") or "table" in given else _listing(tables, given)
    found: dict[str, Any] = {"kind": kind or _kind(files, sounds, tables, listing, given)}
    if found["kind"] == "table" and "table" not in given:
        names = [table.relative_to(source).as_posix() for table in listing or tables]
        if not names or (names[1:] and not _are_parts(names)):
            raise UserError(
                f"Give one table, by its path or with --table. Found: {some(names) or 'none'}."
            )
        found["table"] = names if names[1:] else names[0]
    if found["kind"] == "ravdess" and not any(file.name.startswith("03-01-") for file in sounds):
        found["channels"] = ["song"]
    return source, found | dict(given)


def from_source(settings: Mapping[str, Any], source: Path) -> dict[str, Any]:
    """With `audio` counted from the corpus's folder, so that it can be remembered."""
    if not settings.get("audio"):
        return dict(settings)
    folder = source.parent if source.is_file() else source
    return {**settings, "audio": os.path.relpath(Path(settings["audio"]).expanduser(), folder)}


def could_be(kind: str, source: Path, files: list[Path]) -> bool:
    """Whether a corpus that was of this kind last time may be so again."""
    if source.is_file():
        return _of_a_file(source)["kind"] == kind
    if kind in TIERS:
        return any(map(TIERS[kind].takes, files))
    if kind in PUBLIC:
        return kind in corpora_among(files, kind)
    if kind == "table":
        return any(file.suffix.lower() in SUFFIXES for file in files)
    marks = {"kaldi": kaldi.RECORDINGS, "audformat": audformat.HEADER}
    return kind not in marks or any(file.name == marks[kind] for file in files)


def _of_a_file(file: Path) -> dict[str, Any]:
    if file.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise UserError(f"{file.name}: this format is not read. Save it as xlsx or CSV.")
    if has_sound_suffix(file):
        raise UserError(f"{file.name} is one recording. {KINDS_TAKEN}")
    if kind := {audformat.HEADER: "audformat", kaldi.RECORDINGS: "kaldi"}.get(file.name):
        return {"kind": kind}
    kind = next((name for name, reader in TIERS.items() if reader.takes(file)), "table")
    return {"kind": kind, "table": file.name}


def _listing(tables: list[Path], given: Mapping[str, Any]) -> list[Path]:
    """Those that list clips. Where a pattern gives the emotion, a list of files is not enough."""
    settings = {key: given[key] for key in ("columns", "encoding", "pattern") if key in given}
    reader = parse(Table, {"raw": "", "kind": "table"} | settings, "The options")
    strict = reader if reader.columns else reader.model_copy(update={"pattern": None})
    parquet = [table for table in tables if table.suffix.lower() == PARQUET]
    others = sorted(set(tables) - set(parquet), key=lambda table: (len(table.parts), table))
    found = sorted(
        table
        for table in parquet + others[:MOST_TRIED]
        if (reader if table.stem == "metadata" else strict).is_listing(table)
    )
    return [table for table in found if table.suffix.lower() in SPREADSHEETS] or found


def _are_parts(names: list[str]) -> bool:
    """Whether tables are the splits or the shards of one dataset."""
    paths = list(map(Path, names))
    splits = set(map(split_in, names))
    return len({path.suffix for path in paths}) == 1 and (
        (all(path.stem == "metadata" for path in paths) and len(splits) == len(names))
        or all(re.search(r"-\d{5}-of-\d{5}|^\d+$", path.stem) for path in paths)
        or (all(splits) and len(splits) == len(names))
    )


def _kind(
    files: list[Path],
    sounds: list[Path],
    tables: list[Path],
    listing: list[Path],
    given: Mapping[str, Any],
) -> str:
    from_paths = "emotion" in pattern_fields(given.get("pattern"))
    if given.get("speaker_pattern"):
        return "folders"
    if listing:
        return "table"
    if any(file.name == kaldi.RECORDINGS for file in files):
        labelled = from_paths or any(file.name.startswith(kaldi.LABELS) for file in files)
        plain = not labelled and "emotion" not in given.get("columns", {})
        return "speechocean762" if plain and "speechocean762" in corpora_among(sounds) else "kaldi"
    if from_paths and sounds and "columns" not in given:
        return "folders"
    by_emotion = any(emotion_name(file.parent.name) in EMOTIONS for file in sounds)
    if not (by_emotion and given.get("pattern")) and (public := _public(sounds, by_emotion)):
        return public
    if (not by_emotion or "tier" in given) and (tiers := _tiers(files)):
        return tiers
    if not sounds and not tables:
        raise UserError(f"There are no sound files there. {KINDS_TAKEN}")
    # A table that cannot be read is still what the user means, unless the folders say otherwise.
    meant = [table for table in tables if table.suffix.lower() != ".json" or not sounds]
    told = given.keys() & {"columns", "encoding"}
    return "table" if (tables and told) or (meant and not by_emotion) else "folders"


def _public(sounds: list[Path], by_emotion: bool) -> str | None:
    def most(stems: set[str]) -> bool:
        return 2 * sum(file.stem in stems for file in sounds) > len(sounds)

    for name, stems in corpora_among(sounds).items():
        # Whoever has sorted a corpus into folders may have labelled it anew.
        resorted = by_emotion and PUBLIC[name].emotions and name not in SORTED_BY_EMOTION
        if name in KINDS and most(stems) and not resorted:
            return name
    if not by_emotion and most(stems_of("banglaser", (file.stem for file in sounds))):
        raise UserError(
            "These names could be RAVDESS's or BanglaSER's, whose numbers mean other emotions. "
            "Say which with --kind ravdess or --kind banglaser."
        )
    return None


def _tiers(files: list[Path]) -> str | None:
    found = {
        kind: own for kind, reader in TIERS.items() if (own := list(filter(reader.takes, files)))
    }
    if len(found) > 1:
        exported = all(file.stem.endswith(EXPORTED) for own in found.values() for file in own)
        raise UserError(
            f"There are files of {' and '.join(map(str.title, found))}. Say which "
            f"{'you have corrected' if exported else 'hold the labels'}, with "
            f"{' or '.join(f'--kind {kind}' for kind in found)}."
        )
    return next(iter(found), None)
