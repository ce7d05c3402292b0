"""Clips that only train or are only tested: by a given column, or by `train_on` and `test_on`."""

import re

import numpy as np
import pandas as pd

from affetto.data.labels import in_order, label_key, split_name
from affetto.data.manifest import Manifest
from affetto.data.selection import check_column, matching
from affetto.errors import UserError, some
from affetto.evaluation.folds import linked_groups
from affetto.evaluation.protocols import SplitSettings

TRAIN, TEST, BOTH, NEITHER = "train", "test", "both", ""
DEV = "dev"
PARTS = {"train": TRAIN, "test": TEST, "eval": TEST, "val": DEV, "dev": DEV}  # by how they begin


def assign_sides(rows: Manifest, settings: SplitSettings) -> tuple[pd.Series, list[str]]:
    """The side that each clip may be on, and what a user should know about that."""
    sides, notes = (_given if settings.protocol == "given" else _by_values)(rows, settings)
    if settings.target:  # a rating needs no twin on the training side
        return sides, notes
    trained = set(rows["label"][sides.isin([TRAIN, BOTH])])
    if (unknown := (sides == TEST) & ~rows["label"].isin(trained)).any():
        classes = some(in_order(rows["label"][unknown]))
        notes.append(
            f"Not tested, as no training clip has their class: {_clips(unknown)} of {classes}."
        )
    sides = sides.mask(unknown, NEITHER)
    if len(trained) < 2:
        raise UserError(
            f"The training side of {settings.clips} has only the class {some(trained) or 'none'}, "
            "and a model needs two to tell apart."
        )
    if not sides.isin([TEST, BOTH]).any():
        raise UserError(f"The two sides of {settings.clips} share no class. Join them with `map`.")
    return sides, notes


def shared_speakers(rows: Manifest, corpus: Manifest, sides: pd.Series) -> list[str]:
    """Sentences on why the tested speakers may have been trained on. Empty if they were not."""
    if (unnamed := (rows["speaker"] == "") & (sides != NEITHER)).any():
        return [f"With no speaker named for {_clips(unnamed)}, the sides may share speakers."]
    voices = linked_groups(corpus, "speaker")[rows.index]
    known = (sides == TEST) & voices.isin(voices[sides == TRAIN])
    if not known.any():
        return []
    return [
        f"Speakers on both sides, by name or by a shared recording: "
        f"{some(sorted(set(rows['speaker'][known])), 5)}. They speak {known.sum():,} of the "
        f"{_clips(sides == TEST)} tested, so the score is marked."
    ]


def _by_values(rows: Manifest, settings: SplitSettings) -> tuple[pd.Series, list[str]]:
    train, test = (matching(rows, x, settings.clips) for x in (settings.train_on, settings.test_on))
    sides = np.select([train & test, train, test], [BOTH, TRAIN, TEST], NEITHER)
    return pd.Series(sides, rows.index), []


def _given(rows: Manifest, settings: SplitSettings) -> tuple[pd.Series, list[str]]:
    check_column(rows, settings.column, settings.clips)
    cells, where = rows[settings.column].astype(str), f"{settings.column} of {settings.clips}"
    parts = cells.map({cell: _part(cell) for cell in cells.unique()})
    if odd := sorted(set(cells[(parts == NEITHER) & (cells != "")])):
        raise UserError(
            f"The column {where} must say train, dev or test, and it has: {some(odd, 8)}. "
            "Leave such clips out with `where`, or name the sides with `train_on` and `test_on`."
        )
    has_test = (parts == TEST).any()
    use = settings.dev if has_test or settings.dev == "unused" else TEST
    sides = parts.replace(DEV, NEITHER if use == "unused" else use)
    if use == TEST:
        sides = sides.mask(parts == TEST, NEITHER)
    for side, wanted in ((TRAIN, "train"), (TEST, "dev" if has_test else "test")):
        if not (sides == side).any():
            raise UserError(
                f"The column {where} marks no clip of this task as {wanted}. "
                f"It has: {some(sorted(set(cells) - {''})) or 'only empty cells'}."
            )
    notes = []
    if (dev := parts == DEV).any():
        rest = "the test part is left out" if has_test else "there is no test part"
        fates = {
            TRAIN: "is trained on, with the train part",
            TEST: f"is tested, and {rest}",
            "unused": "is left out",
        }
        notes.append(f"The dev part ({_clips(dev)}) {fates[use]}.")
    if (blank := cells == "").any():
        notes.append(f"Left out, as their {settings.column} is empty: {_clips(blank)}.")
    copies = (sides == TRAIN) & rows["recording"].isin(rows["recording"][sides == TEST])
    if copies.any():
        notes.append(
            f"The sides share recordings. Left out of training, as copies of tested clips: "
            f"{some(rows['clip'][copies], 5)}."
        )
    return sides.mask(copies, NEITHER), notes


def _part(cell: str) -> str:
    word = re.sub(r"[\W_]", "", label_key(cell))
    found = (part for start, part in PARTS.items() if word.startswith(start))
    return next(found, NEITHER) if split_name(word) else NEITHER


def _clips(which: pd.Series) -> str:
    return f"{which.sum():,} clip{'s' * (int(which.sum()) != 1)}"
