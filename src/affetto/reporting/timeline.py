"""A recording's timeline as a picture, and as labels for Audacity and Praat."""

import hashlib
import os
import re
import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from affetto.files import atomic_write
from affetto.inference.formats import audacity_labels, textgrid
from affetto.inference.prediction import Prediction
from affetto.reporting.timeline_plot import plot_timeline

# The plot ends with a PNG text chunk that holds a checksum of each file of the export.
RECEIPT = re.compile(rb"(?s)(.*).{4}tEXtaffetto\0([0-9a-f ]+).{4}(\0{4}IEND.{4})")
IEND_BYTES = 12


def free_stem(
    prediction: Prediction, folder: Path, wanted: str, taken: set[str]
) -> tuple[str, list[str]]:
    """A stem under which an export replaces nobody's work, and the files that stood in the way."""
    stem, number = wanted, 1
    kept: list[str] = []
    while True:
        if stem.casefold() not in taken:
            if not (theirs := _not_as_exported(_paths(prediction, folder, stem))):
                return stem, kept
            kept += theirs
        number += 1
        stem = f"{wanted}-{number}"


def export_timeline(
    prediction: Prediction, folder: Path, stem: str, title: str, caveats: Sequence[str]
) -> None:
    paths = _paths(prediction, folder, stem)
    with ExitStack() as stack:
        *texts, plot = drafts = [stack.enter_context(atomic_write(path)) for path in paths]
        for draft, text in zip(texts, _texts(prediction).values(), strict=True):
            draft.write_text(text, encoding="utf-8")
        plot_timeline(prediction, plot, title, caveats)
        sums = map(_checksum, paths, map(Path.read_bytes, drafts))
        note, png = b"affetto\0" + b" ".join(sums), plot.read_bytes()
        chunk = len(note).to_bytes(4) + b"tEXt" + note + zlib.crc32(b"tEXt" + note).to_bytes(4)
        plot.write_bytes(png[:-IEND_BYTES] + chunk + png[-IEND_BYTES:])


def _texts(prediction: Prediction) -> dict[str, str]:
    """By suffix. Audacity makes one track of a file, so each speaker has a file too."""
    texts = {".txt": audacity_labels(prediction), ".TextGrid": textgrid(prediction)}
    for number, speaker in enumerate(prediction.speakers if prediction.speakers[1:] else [], 1):
        name = re.sub(r"\W+", "-", speaker.speaker).strip("-")[:30]
        texts[f".{number}.{name}.txt"] = audacity_labels(prediction, speaker.speaker)
    return texts


def _paths(prediction: Prediction, folder: Path, stem: str) -> list[Path]:
    return [folder / f"{stem}.emotions{suffix}" for suffix in (*_texts(prediction), ".png")]


def _not_as_exported(paths: list[Path]) -> list[str]:
    *texts, plot = map(_content, paths)
    sums: list[bytes] = []
    if receipt := RECEIPT.fullmatch(plot):
        plot, sums = receipt[1] + receipt[3], receipt[2].split()
    return [
        path.name
        for path, content in zip(paths, (*texts, plot), strict=True)
        if os.path.lexists(path) and (path.is_symlink() or _checksum(path, content) not in sums)
    ]


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() and os.access(path, os.R_OK) else b"?"


def _checksum(path: Path, content: bytes) -> bytes:
    """Of the name too, since a copy that someone set aside is theirs."""
    return hashlib.sha256(os.fsencode(path.name) + content).hexdigest().encode()
