"""How often `affetto drift` fires: on new speakers, under a condition, and on another corpus.

    python benchmarks/drift.py CORPORA MODEL

CORPORA has a folder for each corpus. Only the model's features count, so `general` needs no
stand-in. Set AFFETTO_CACHE to keep the encoded clips: a first run takes minutes.

A draw's reference is up to 200 clips by half of a corpus's speakers. Its batch is up to 100 clips
by the other half, or by the fewest of those who have 20 clips. Each is judged with the speakers
named, unnamed, and named in the reference alone, as in a server. Clips are encoded whole, with no
speech detection.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import LANGUAGES, TUNING, embeddings, read

from affetto.features.base import Features, parse_features
from affetto.files import read_json
from affetto.inference.bundle import ABOUT
from affetto.inference.drift import FEWEST_RECORDINGS, Drift, Profile, effective_speakers
from affetto.pipeline.workspace import find_bundle

CLEAN_CLIPS, ALTERED_CLIPS = 720, 240
REFERENCE_CLIPS, BATCH_CLIPS = 200, 100

Clips = tuple[np.ndarray, np.ndarray]  # embeddings and speakers


def versions(corpora: Path, name: str, features: Features, conditions: list[str]) -> dict:
    data = read(corpora, name)
    found = {"new speakers": embeddings(data, features, CLEAN_CLIPS)}
    found |= {own: embeddings(data, features, ALTERED_CLIPS, own) for own in conditions}
    frame = data.frame[:CLEAN_CLIPS]
    speakers, angry = frame["speaker"].to_numpy(), (frame["emotion"] == "anger").to_numpy()
    clips = {case: (rows, speakers[: len(rows)]) for case, rows in found.items()}
    return clips | {"all angry": (found["new speakers"][angry], speakers[angry])}


def sample(clips: Clips, voices: np.ndarray, most: int, rng: np.random.Generator) -> Profile:
    chosen = rng.permutation(np.flatnonzero(np.isin(clips[1], voices)))[:most]
    rows = clips[0][chosen].astype(float)
    moments = np.array([rows.sum(axis=0), np.einsum("cw,cw->w", rows, rows)])
    speakers = effective_speakers(list(clips[1][chosen]))
    return Profile(len(rows), len(rows), moments, speakers=speakers)


def draws(corpora: dict[str, dict[str, Clips]], name: str, seed: int) -> Iterator[dict]:
    rng, clean = np.random.default_rng(seed), corpora[name]["new speakers"]
    known, new = np.array_split(rng.permutation(np.unique(clean[1])), 2)
    reference = sample(clean, known, REFERENCE_CLIPS, rng)
    cases = [(case, clips, new) for case, clips in corpora[name].items()]
    # Tuning corpora meet only each other, so that no check rests on them.
    for other in corpora:
        if other != name and (other in TUNING) == (name in TUNING):
            clips = corpora[other]["new speakers"]
            voices = np.array_split(rng.permutation(np.unique(clips[1])), 2)[1]
            cases.append(("other language", clips, voices))
    for case, clips, voices in cases:
        counts = np.cumsum([(clips[1] == voice).sum() for voice in voices])
        fewest = voices[: np.searchsorted(counts, FEWEST_RECORDINGS) + 1]
        for size, own in {"half": voices, "fewest": fewest}.items():
            if (batch := sample(clips, own, BATCH_CLIPS, rng)).recordings < FEWEST_RECORDINGS:
                continue
            unnamed = [replace(side, speakers=None) for side in (batch, reference)]
            modes = {"named": [batch, reference], "unnamed": unnamed}
            for names, sides in (modes | {"reference named": [unnamed[0], reference]}).items():
                report = Drift.between(*sides)
                about = {"corpus": name, "case": case, "batch": size, "speakers": names}
                yield about | {"fired": 100 * report.drifted, "voices": len(own)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("model")
    parser.add_argument("--only", nargs="+", default=list(LANGUAGES))
    parser.add_argument("--conditions", nargs="+", default=["telephone", "noise", "room"])
    parser.add_argument("--seeds", type=int, default=100)
    given = parser.parse_args()
    features = parse_features(read_json(find_bundle(given.model) / ABOUT)["features"], "features")
    corpora = {n: versions(given.corpora, n, features, given.conditions) for n in given.only}
    found = (draws(corpora, name, seed) for name in corpora for seed in range(given.seeds))
    table = pd.DataFrame([row for own in found for row in own])
    table["use"] = np.where(table["corpus"].isin(TUNING), "tuning", "check")
    print("The percent of draws in which it fired:")
    for keys in (["use", "corpus", "batch", "speakers"], ["use", "batch", "speakers"]):
        print(table.pivot_table("fired", keys, "case").round(1).to_string(), end="\n\n")
    print("Speakers in a batch:")
    print(table.pivot_table("voices", ["corpus", "batch"], "case").round(1).to_string())


if __name__ == "__main__":
    main()
