"""Grouping clips into recordings, in time that grows little faster than their number."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from affetto.corpora.fingerprint import Fingerprint, coherence
from affetto.corpora.links import linked
from affetto.corpora.manifest import Manifest

ALIKE = 0.65  # cosine of two ripples, from which their waveforms are compared
COHERENT = 0.72  # midway between repeated sentences and copies at 12 kbit/s
NEIGHBOURS = 8  # the most that are compared with one clip, in one leaf
LEAF = 2048  # clips that are all compared with each other
TREES = 16


def recordings(manifest: Manifest, prints: Mapping[str, Fingerprint]) -> pd.Series:
    """Name each clip's recording by the lowest hash among its sounds. `prints` go by hash."""
    sounds = sorted(prints.keys() & set(manifest["audio"]))
    alike = _alike(np.array([prints[sound].ripple for sound in sounds])) if sounds else set()
    pairs = [(sounds[one], sounds[other]) for one, other in alike]
    same = [(a, b) for a, b in pairs if coherence(prints[a], prints[b]) >= COHERENT]
    groups = linked([*same, *_overlapping(manifest)])
    return manifest["audio"].map(lambda sound: groups.get(sound, sound))


def _alike(ripples: np.ndarray) -> set[tuple[int, int]]:
    """Near neighbours, from a forest of random cuts. Up to LEAF clips, the search is exact."""
    pairs, chance = set(), np.random.default_rng(0)
    for _ in range(TREES if len(ripples) > LEAF else 1):
        for leaf in _leaves(ripples, np.arange(len(ripples)), chance):
            cosines = ripples[leaf] @ ripples[leaf].T
            np.fill_diagonal(cosines, 0)
            for row in np.flatnonzero(cosines.max(axis=1) >= ALIKE):
                near = np.flatnonzero(cosines[row] >= ALIKE)
                for other in near[np.argsort(-cosines[row, near])[:NEIGHBOURS]]:
                    pairs.add((min(leaf[row], leaf[other]), max(leaf[row], leaf[other])))
    return pairs


def _leaves(
    ripples: np.ndarray, members: np.ndarray, chance: np.random.Generator
) -> Iterator[np.ndarray]:
    if len(members) <= LEAF:
        yield members
        return
    along = ripples[members] @ chance.standard_normal(ripples.shape[1], np.float32)
    for half in np.array_split(members[np.argsort(along)], 2):
        yield from _leaves(ripples, half, chance)


def _overlapping(manifest: Manifest) -> Iterator[tuple[str, str]]:
    """Parts of one file that have at least half of the shorter in common."""
    parts = manifest[manifest.duplicated("path", keep=False)]
    parts = parts.assign(start=parts["start"].fillna(0)).sort_values(["path", "start"])
    under_way: list[tuple[str, float, float, str]] = []
    for path, start, seconds, audio in parts[["path", "start", "seconds", "audio"]].to_numpy():
        under_way = [part for part in under_way if part[0] == path and part[1] > start]
        for _, end, length, sound in under_way:
            if min(end - start, seconds) >= min(length, seconds) / 2:
                yield sound, audio
        under_way.append((path, start + seconds, seconds, audio))
