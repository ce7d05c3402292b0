"""From a reader's entries to the manifest: every clip is decoded once, and checked."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from affetto.audio import BadSound, Sound, read_sound
from affetto.corpora.base import Corpus, Entry
from affetto.corpora.faults import Faults
from affetto.corpora.fingerprint import sound_hash
from affetto.corpora.manifest import COLUMNS, Manifest, Origin
from affetto.errors import UserError
from affetto.parallel import progress, spread

SHORTEST_SECONDS = 0.1
OVERRUN_SECONDS = 0.05  # a rounded end may lie just past its file's

Span = tuple[float | None, float | None]


@dataclass(frozen=True)
class Heard:
    seconds: float
    audio: str


@dataclass(frozen=True)
class Reading:
    entries: list[Entry]  # in the manifest's order
    manifest: Manifest
    origin: Origin


def read_corpus(corpus: Corpus, name: str, folder: Path) -> Reading:
    """Read a corpus whole, or tell all that is wrong with it."""
    faults = Faults()
    entries = sorted(corpus.entries(folder, faults), key=lambda entry: entry.clip)
    heard = dict(_hear_all(corpus, entries, faults))
    faults.stop()
    if not entries:
        raise UserError(f"{name} has no clips: none was found that its settings choose.")
    rows = [
        vars(entry)
        | {"clip": entry.clip, "corpus": name, "source": entry.clip}
        | {"path": (Path(corpus.raw) / _within(entry, folder)).as_posix()}
        | {"seconds": heard[entry].seconds, "audio": heard[entry].audio}
        for entry in entries
    ]
    manifest = pd.DataFrame(rows)
    manifest["recording"] = manifest["audio"]
    return Reading(entries, manifest[list(COLUMNS)].astype(COLUMNS), corpus.origin(name, entries))


def _within(entry: Entry, folder: Path) -> Path:
    return entry.file.relative_to(folder) if entry.file.is_relative_to(folder) else entry.file


def _hear_all(
    corpus: Corpus, entries: list[Entry], faults: Faults
) -> Iterator[tuple[Entry, Heard]]:
    by_file = defaultdict(list)
    for entry in entries:
        by_file[entry.file].append(entry)
    jobs = ((file.read_bytes(), [(e.start, e.end) for e in own]) for file, own in by_file.items())
    results = progress(spread(_hear, jobs), "Reading clips", len(by_file))
    for outcomes, own in zip(results, by_file.values(), strict=True):
        for entry, outcome in zip(own, outcomes, strict=True):
            if isinstance(outcome, Heard):
                yield entry, outcome
            else:
                faults.add("sound", f"{corpus.place(entry)}: {outcome}", entry.row)


def _hear(job: tuple[bytes, list[Span]]) -> list[Heard | str]:
    """What each span of a file holds, or why it cannot be used."""
    content, spans = job
    try:
        sound = read_sound(content)
    except BadSound as error:
        return [error.cause] * len(spans)
    return [_hear_span(sound, start or 0, end) for start, end in spans]


def _hear_span(sound: Sound, start: float, end: float | None) -> Heard | str:
    if (last := max(start, end or 0)) > sound.seconds + OVERRUN_SECONDS:
        return f"{last:g} s is past the file's end, at {sound.seconds:.2f} s. Times are in seconds."
    stop = None if end is None else round(end * sound.rate)
    part = Sound(sound.samples[round(start * sound.rate) : stop], sound.rate)
    if part.seconds < SHORTEST_SECONDS:
        return f"it lasts {part.seconds:.3f} s, and a clip needs {SHORTEST_SECONDS} s."
    return Heard(round(part.seconds, 4), sound_hash(part))
