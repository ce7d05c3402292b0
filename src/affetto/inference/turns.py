"""Speakers' turns, from a diariser's RTTM or from a transcript: Whisper's JSON, SRT or WebVTT."""

import html
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from math import inf
from os import PathLike, fsdecode
from pathlib import Path
from typing import Any, NamedTuple

from affetto.errors import UserError, escaped, some

SUFFIXES = (".rttm", ".json", ".vtt", ".srt")  # of several files for a recording, the first counts
RTTM_LINE = re.compile(r"(?m)^\s*SPEAKER\s")
VOICE_TAG = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]+)>")
TIMING_LINE = re.compile(r"(?m)^[ \t]*\d+:[\d:.,]+[ \t]*-->")
MARKUP = re.compile(r"<[^<>]*>|\{\\[^{}]*\}|[\u200e\u200f\u202a-\u202e]")
PARTICLE = r"(?:al|bin|d[aeiu]|de[lnr]|d[ao]s|l[ae]|v[ao]n) "
NAME_PREFIX = re.compile(
    r"[-> ]*\[?([^\W\d][\w.'\u2019-]*"
    rf"(?:,?[^\S\n](?:{PARTICLE})*[^\Wa-z][\w.'\u2019-]*){{0,3}})"
    r"(?: \([^()\n]*\))?\]?(?:[ \xa0]?:(?!\S)|\uff1a)"
)
LEAST_PREFIXED = 0.2  # of the cues; rarer prefixes are only words before a colon


class Turn(NamedTuple):
    start: float  # seconds
    end: float
    speaker: str | None = None


Turns = str | PathLike[str] | bytes | Iterable[tuple[Any, ...]]


class BadTurns(UserError):
    def __init__(self, cause: str, thing: object = "The turns") -> None:
        super().__init__(f"{thing}: {cause}")


def read_turns(given: Turns, recording: Path | None = None, shared: bool = False) -> list[Turn]:
    """In order, with no speaker overlapping themselves. The content tells a file's format.

    Args:
        given: A file, a folder with a file for each recording, a file's bytes, or a list.
        recording: Whose name picks a file from a folder, and lines from an RTTM of several.
        shared: Other recordings get the same `given`, so it must name this one.
    """
    thing: object = "The turns"
    try:
        if isinstance(given, str | PathLike):
            thing = path = Path(fsdecode(given))
            if path.is_dir():
                path, shared = _file_for(recording, path), False
            thing, given = path, path.read_bytes()
        if isinstance(given, bytes | bytearray):
            given = _parse(_text(given), recording, shared)
        return _checked(given)
    except OSError as error:
        raise BadTurns(f"it cannot be opened ({error.strerror}).", thing) from None
    except ValueError as error:
        raise BadTurns(str(error), thing) from None


def _file_for(recording: Path | None, folder: Path) -> Path:
    if recording is None:
        raise ValueError("a recording with no name needs a file of turns, not a folder.")
    inside = recording.resolve().is_relative_to(folder.resolve())
    for place in [recording.parent, folder] if inside else [folder]:
        for suffix in SUFFIXES:
            if (path := place / f"{recording.stem}{suffix}").is_file():
                return path
    raise ValueError(f"it has no {recording.stem}{', '.join(SUFFIXES[:-1])} or {SUFFIXES[-1]}.")


def _text(content: bytes) -> str:
    try:
        text = content.decode(json.detect_encoding(content))  # UTF-8, 16 or 32, with a BOM or none
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    # Files that were joined end to end each bring their BOM.
    return re.sub(r"\r\n?|\ufeff(?=SPEAKER)", "\n", text).replace("\ufeff", "").rstrip()


def _parse(text: str, recording: Path | None, shared: bool) -> list[tuple[Any, ...]]:
    if text.lstrip().startswith(("{", "[")):
        parse = _transcript
    elif "-->" in text:
        parse = _subtitles
    elif RTTM_LINE.search(text):
        return _rttm(text, recording, shared)
    else:
        raise ValueError("no turn is there. Give RTTM, Whisper's JSON, SRT or WebVTT.")
    if shared:
        raise ValueError("a transcript is of one recording. Give a folder with one for each.")
    return parse(text)


def _rttm(text: str, recording: Path | None, shared: bool) -> list[tuple[Any, ...]]:
    files: dict[str, list[tuple[Any, ...]]] = defaultdict(list)
    for number, line in enumerate(text.split("\n"), 1):
        if RTTM_LINE.match(line):
            try:
                file, start, seconds, speaker = _rttm_fields(line.split())
                turn = float(start), float(start) + float(seconds)
            except ValueError:
                raise ValueError(
                    f"line {number} is not `SPEAKER file 1 start duration <NA> <NA> speaker`."
                ) from None
            files[file].append((*turn, None if speaker == "<NA>" else speaker))
    for name in (recording.stem, recording.name) if recording else ():
        if own := files.get(name.replace(" ", "_")):
            return own
    if len(files) > 1 or shared:
        raise ValueError(
            f"its turns are of {some(files, 5)}, and this recording has no such name. "
            "Give its own turns."
        )
    return files.popitem()[1]


def _rttm_fields(fields: list[str]) -> tuple[str, str, str, str]:
    """The file, start, duration and speaker. Fields past the ten come from spaces in a name."""
    extra = max(len(fields) - 10, 0)
    in_file = min([*fields[5:], "<NA>"].index("<NA>"), extra)
    _, start, seconds, _, _, first, *rest = fields[2 + in_file :]
    speaker = " ".join([first, *rest[: extra - in_file]])
    return "_".join(fields[1 : 2 + in_file]), start, seconds, speaker


def _transcript(text: str) -> list[tuple[Any, ...]]:
    """As Whisper, WhisperX and whisper.cpp write it, or the list of segments alone."""
    try:
        found = json.loads(text)
        if "transcription" in found:
            return [
                (row["offsets"]["from"] / 1000, row["offsets"]["to"] / 1000, row.get("speaker"))
                for row in found["transcription"]
            ]
        rows = found if isinstance(found, list) else found["segments"]
        return [(row["start"], row["end"], row.get("speaker")) for row in rows]
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({error}).") from None
    except (KeyError, TypeError):
        raise ValueError('JSON needs "segments", each with a "start" and an "end".') from None


def _subtitles(text: str) -> list[tuple[Any, ...]]:
    """A cue that names nobody goes on with the speaker before."""
    from pysubs2 import SSAFile

    kind = "vtt" if text.lstrip().startswith("WEBVTT") else "srt"
    cues = SSAFile.from_string(text, kind, keep_html_tags=True)
    if (lost := len(TIMING_LINE.findall(text)) - len(cues)) > 0:
        form = "00:00:01.500 --> 00:00:03.000" if kind == "vtt" else "00:00:01,500 --> 00:00:03,000"
        raise ValueError(f"the times of {lost:,} of its cues are not written as in `{form}`.")
    texts = [cue.text.replace(r"\N", "\n") for cue in cues]
    names = [(tag := VOICE_TAG.search(words)) and html.unescape(tag[1]) for words in texts]
    if not any(names):
        prefixes = [_prefix(html.unescape(MARKUP.sub("", words))) for words in texts]
        if any(prefixes[:1]) or sum(map(bool, prefixes)) > max(LEAST_PREFIXED * len(cues), 1):
            names = prefixes
    turns: list[tuple[Any, ...]] = []
    speaker = None
    for cue, name in zip(cues, names, strict=True):
        speaker = name.strip() if name else speaker
        turns.append((cue.start / 1000, cue.end / 1000, speaker))
    return turns


def _prefix(words: str) -> str | None:
    """To `re`, accents, vowel signs and joiners are no part of a word, so a letter stands in."""
    kinds = map(unicodedata.category, words)
    plain = (
        "x" if kind in ("Mn", "Mc", "Cf") else sign for sign, kind in zip(words, kinds, strict=True)
    )
    found = NAME_PREFIX.match("".join(plain))
    return words[slice(*found.span(1))] if found else None


def _checked(rows: Any) -> list[Turn]:
    if not isinstance(rows, Iterable):
        raise ValueError("give a path, a file's bytes, or a list of (start, end, speaker).")
    turns = []
    for number, row in enumerate(rows, 1):
        try:
            start, end, speaker = Turn(*(() if isinstance(row, str) else row))
            start, end = float(start), float(end)
        except (TypeError, ValueError, OverflowError):
            raise ValueError(f"turn {number} is not (start, end, speaker), in seconds.") from None
        if not 0 <= start <= end < inf:
            raise ValueError(f"turn {number} cannot run from {start:g} s to {end:g} s.")
        turns.append(Turn(start, end, None if speaker in (None, "") else escaped(str(speaker))))
    reached: dict[str | None, float] = defaultdict(float)
    apart = []
    for start, end, speaker in sorted(turns, key=lambda turn: turn[:2]):
        if end > max(start, reached[speaker]):
            apart.append(Turn(max(start, reached[speaker]), end, speaker))
            reached[speaker] = end
    if not apart:
        raise ValueError("no turn is there.")
    return apart
