"""Decoding a corpus: each file once, however many clips it holds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from affetto.audio import BadSound, Sound, read_sound
from affetto.corpora.base import Entry
from affetto.corpora.fingerprint import Fingerprint, fingerprint, sound_hash
from affetto.parallel import progress, spread

SHORTEST_SECONDS = 0.1
OVERRUN_SECONDS = 0.05  # a rounded end may lie just past its file's

Span = tuple[float, float | None]


@dataclass(frozen=True)
class Heard:
    seconds: float
    audio: str
    fingerprint: Fingerprint | None


def hear(entries: list[Entry]) -> Iterator[tuple[Entry, Heard | str]]:
    """What each clip holds, or why it cannot be used."""
    by_file = defaultdict(list)
    for entry in entries:
        by_file[entry.file].append(entry)
    jobs = ((_content(f), [(e.start or 0, e.end) for e in own]) for f, own in by_file.items())
    results = progress(spread(_hear_file, jobs), "Reading clips", len(by_file))
    for outcomes, own in zip(results, by_file.values(), strict=True):
        yield from zip(own, outcomes, strict=True)


def _content(file: Path) -> bytes | str:
    try:
        return file.read_bytes()
    except OSError as error:
        return f"it cannot be opened ({error.strerror})."


def _hear_file(job: tuple[bytes | str, list[Span]]) -> list[Heard | str]:
    content, spans = job
    if isinstance(content, str):
        return [content] * len(spans)
    try:
        sound = read_sound(content)
    except BadSound as error:
        return [error.cause] * len(spans)
    return [_hear_span(sound, *span) for span in spans]


def _hear_span(sound: Sound, start: float, end: float | None) -> Heard | str:
    if (last := max(start, end or 0)) > sound.seconds + OVERRUN_SECONDS:
        return f"{last:g} s is past the file's end, at {sound.seconds:.2f} s. Times are in seconds."
    part = sound.part(start, end)
    if part.seconds < SHORTEST_SECONDS:
        return f"it lasts {part.seconds:.3f} s, and a clip needs {SHORTEST_SECONDS} s."
    return Heard(round(part.seconds, 4), sound_hash(part), fingerprint(part))
