"""The last look at the folds, before anything is fitted."""

from typing import Any

import numpy as np
import pandas as pd

from affetto.corpora.faults import Faults, some
from affetto.corpora.manifest import Manifest

Folds = dict[int, tuple[np.ndarray, np.ndarray]]

THINGS = {
    "speaker": "speaker",
    "sentence": "sentence",
    "recording": "recording",
    "audio": "sound",
    "source": "source clip",
}
# What each protocol keeps on one side of a fold.
KEPT_APART = {
    "speakers": ("speaker", "recording", "audio", "source"),
    "speakers-and-sentences": ("speaker", "sentence", "recording", "audio", "source"),
    "clips": ("recording", "audio", "source"),
    "leaky-select-first": ("recording", "audio", "source"),
    "leaky-augment-first": (),
}


def audit(rows: Manifest, folds: Folds, protocol: str, classes: list[str]) -> dict[str, Any]:
    """Count what the two sides of each fold share, and stop at what the protocol forbids."""
    codes = {column: pd.factorize(rows[column])[0] for column in (*THINGS, "label")}
    known = {column: (rows[column] != "").to_numpy() for column in THINGS}
    faults, findings = Faults(), []
    for fold, (train, test) in folds.items():
        shared = {}
        for column in THINGS:
            trained = np.bincount(codes[column][train], minlength=len(rows)) > 0
            leaked = test & known[column] & trained[codes[column]]
            shared[column] = int(leaked.sum())
            if column in KEPT_APART[protocol] and leaked.any():
                others = train & np.isin(codes[column], codes[column][leaked])
                faults.add(
                    column,
                    f"Fold {fold} has the same {THINGS[column]} on both sides: it tests "
                    f"{some(rows['clip'][leaked], 5)} and trains on "
                    f"{some(rows['clip'][others], 5)}. Make the split again from these clips.",
                )
        sizes = {"fold": fold, "train": int(train.sum()), "test": int(test.sum())}
        absent = {
            f"missing_from_{side}": sorted(set(classes) - set(rows["label"][mask].unique()))
            for side, mask in (("train", train), ("test", test))
        }
        findings.append(sizes | absent | {"tested_clips_sharing": shared})
    faults.stop()
    return {"protocol": protocol, "folds": findings, "notes": _in_words(findings)}


def _in_words(findings: list[dict[str, Any]]) -> list[str]:
    notes = []
    for side, effect in (("train", "trained on, so never recognised,"), ("test", "tested")):
        lacking: dict[str, list[int]] = {}
        for finding in findings:
            for label in finding[f"missing_from_{side}"]:
                lacking.setdefault(label, []).append(finding["fold"])
        for label, folds in lacking.items():
            where = f"fold{'s' * (len(folds) > 1)} {some(map(str, folds))}"
            notes.append(f"The class {label} is not {effect} in {where}.")
    return notes
