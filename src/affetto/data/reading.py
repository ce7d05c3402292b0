"""From a reader's entries to the manifest, whatever the reader."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from shlex import quote

import pandas as pd

from affetto.data.duplicates import Fingerprint, group_duplicates
from affetto.data.labelling import check_classes, labelled, markers
from affetto.data.labels import EMOTIONS, in_order, one_spelling
from affetto.data.manifest import CHANNEL, COLUMNS, Manifest, Origin
from affetto.data.origins import stems_of
from affetto.data.probe import probe_clips
from affetto.data.readers.base import Corpus, Entry
from affetto.data.speakers import one_name_each
from affetto.errors import Faults, UserError, escaped, some

# The way out of a fault in a clip's sound, by words of its cause.
ADVICE = {
    "past the file's end": "If the files are cut already, and the times are those of a longer "
    "recording, ignore them with --column start= --column end=. Excel saves 1:09 as 1:09:00.",
    "no channel": "If the left channel is number 1, give --first-channel 1.",
}
# As R and Python write a missing value. They could be somebody's initials or name too.
MISSING = {"NA", "<NA>", "None"}


@dataclass(frozen=True)
class Reading:
    corpus: Corpus
    entries: list[Entry]
    manifest: Manifest
    origin: Origin
    prints: dict[str, Fingerprint]  # by the hash of their sound
    notes: list[str]  # on what was taken for what, and what was left out


def read_new_corpus(corpus: Corpus, name: str, folder: Path, cache: Path) -> Reading:
    """As `affetto add` and `Dataset.read` do. What this decides goes into the corpus's settings."""
    corpus, notes = corpus.fitted_to(folder)
    entries = corpus.entries(folder, faults := Faults())
    if marked := markers(entries, corpus.map):
        corpus = corpus.model_copy(update={"map": corpus.map | marked})
    entries = labelled(entries, corpus.map, faults)
    if marked:
        keep = quote(f"{(first := next(iter(marked)))}={first.removeprefix('speaker:')}")
        faults.notes.append(
            f"{some(marked, 5)}: taken to mark clips with no agreed label or no known speaker. "
            f"To keep such clips, give a name, as in --map {keep}."
        )
    if not corpus.any_labels and any(entry.emotion for entry in entries):
        check_classes(entries, getattr(corpus, "columns", {}).get("emotion", ""))
    reading = _read(corpus, name, folder, cache, entries, faults)
    return replace(reading, notes=list(map(escaped, [*notes, *reading.notes, *_cautions(reading)])))


def read_corpus(corpus: Corpus, name: str, folder: Path, cache: Path) -> Reading:
    """Read a corpus whole, just as its settings say, or tell all that is wrong with it."""
    entries = labelled(corpus.entries(folder, faults := Faults()), corpus.map, faults)
    return _read(corpus, name, folder, cache, entries, faults)


def _read(
    corpus: Corpus, name: str, folder: Path, cache: Path, entries: list[Entry], faults: Faults
) -> Reading:
    _check_agreement(entries, faults)
    rows, prints = [], {}
    has_channels = any(entry.channel is not None for entry in entries)
    paths = {
        file: (
            corpus.raw / (file.relative_to(folder) if file.is_relative_to(folder) else file)
        ).as_posix()
        for file in {entry.file for entry in entries}
    }
    for entry, info in probe_clips(entries, cache):
        if isinstance(info, str):
            advice = next((text for words, text in ADVICE.items() if words in info), "")
            faults.add("sound", f"{entry.place}: {info}", entry.row, advice)
            continue
        known = vars(entry) | vars(info) | {"corpus": name, "path": paths[entry.file]}
        known |= {"clip": entry.clip, "source": entry.clip, "recording": ""}
        channel = (
            {CHANNEL: "" if entry.channel is None else str(entry.channel)} if has_channels else {}
        )
        rows.append({column: known[column] for column in COLUMNS} | channel | entry.extra)
        if info.fingerprint:
            prints[info.audio] = info.fingerprint
    faults.stop()
    if not rows:
        raise UserError(
            " ".join([f"{name} has no clips, read as the kind `{corpus.kind}`.", *faults.notes])
        )
    manifest = pd.DataFrame(rows).astype(COLUMNS)
    manifest = manifest.fillna({column: "" for column in manifest if column not in COLUMNS})
    manifest = manifest.sort_values("clip", ignore_index=True)
    manifest["recording"] = group_duplicates(manifest, prints, cache)
    notes = faults.notes
    spellings = {"speaker": one_name_each(manifest), "emotion": one_spelling(manifest["emotion"])}
    for column, usual in spellings.items():
        pairs = sorted(set(zip(manifest[column], usual, strict=True)))
        if changed := [f"{was!r} as {now!r}" for was, now in pairs if was != now]:
            notes.append(
                f"Read as the same {column}: {some(changed, 5)}. If they differ, rename them."
            )
    manifest = manifest.assign(**spellings, sentence=one_spelling(manifest["sentence"]))
    return Reading(corpus, entries, manifest, corpus.origin(name, entries), prints, notes)


def _cautions(reading: Reading) -> Iterator[str]:
    manifest = reading.manifest
    if manifest["speaker"].nunique() < 2:
        column = "--column speaker=HEADING or " * (reading.corpus.kind != "folders")
        yield (
            "It names fewer than two speakers, so no score for unseen speakers can be given, and "
            f"its scores will be marked. Name the speakers with {column}a --pattern such as "
            "'{speaker}_*'."
        )
    if missing := sorted(set(manifest["speaker"]) & MISSING):
        yield (
            f'"{missing[0]}" is taken as one speaker\'s name. If it marks clips that anyone may '
            f"have spoken, leave them out with --map {quote(f'speaker:{missing[0]}=')}"
        )
    stems = {entry.file.stem for entry in reading.entries}
    if not reading.origin.credit and stems_of("banglaser", stems):
        yield "Its names could be RAVDESS's or BanglaSER's. Give its --credit and --licence."
    if mute := list(manifest.loc[~manifest["audio"].isin(reading.prints), "clip"]):
        yield f"These are kept, but hold only silence or a steady tone: {some(mute, 5)}."
    if (classes := in_order(manifest["emotion"])) == [""]:
        return
    if len(classes) < 2:
        yield "It has one emotion only, so it can be tested on or pooled, but not trained on."
    elif not (unusual := [name for name in classes if name not in EMOTIONS]):
        return
    elif unusual == classes:
        yield (
            "None of its labels is a usual emotion. They stay as they are written, unless you "
            "rename them with --map OLD=NEW, or take others with --column or --pattern."
        )
    else:
        yield f"Kept as written: {some(unusual)}. --map OLD=NEW renames, and --map OLD= leaves out."


def _check_agreement(entries: list[Entry], faults: Faults) -> None:
    """A speaker who is written in two ways would be on both sides of a fold."""
    firsts: dict[tuple[str, str], Entry] = {}
    advice = {"gender": "Names can be built from columns, as in --column speaker='{Corpus}_{Id}'."}
    for entry in entries:
        causes = {}
        if escaped(entry.name) != entry.name:
            causes["name"] = "its name is not UTF-8, but perhaps Latin-1. Rename the file."
        for field in ("speaker", "emotion"):
            word = getattr(entry, field)
            first = firsts.setdefault((field, word.casefold()), entry)
            if word != (usual := getattr(first, field)):
                causes[field] = f'the {field} "{word}" is "{usual}" in {first.place}. Choose one.'
        if entry.speaker and entry.gender:
            first = firsts.setdefault(("gender", entry.speaker), entry)
            if entry.gender != first.gender:
                causes["gender"] = (
                    f"speaker {entry.speaker} is {entry.gender}, but {first.gender} in "
                    f"{first.place}. If they are two people, give them two names."
                )
        for kind, cause in causes.items():
            faults.add(
                f"clash of {kind}", f"{entry.place}: {cause}", entry.row, advice.get(kind, "")
            )
