"""Finding duplicates: clips that are one take, though resampled, louder, padded or re-encoded.

An audio fingerprint proposes near neighbours, and the coherence of their waveforms decides.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soxr

from affetto.audio import Sound
from affetto.data.manifest import Manifest, channels
from affetto.files import digest, file_hash
from affetto.parallel import one_blas_thread, thread_map
from affetto.shards import cached
from affetto.versions import versions

RATE_HZ = 4_000
WINDOW = 1024  # fine enough to part the harmonics of a voice
BAND = slice(26, 474)  # 100 to 1,850 Hz, which every codec keeps
SMOOTHING = 17  # bins
FLOOR = 1e-3  # of the strongest bin; below it lies a codec's noise
FEWEST_BINS = 5  # a sound that fills fewer is a steady tone, and like any other of its pitch

ALIKE = 0.65  # cosine of two ripples, from which their waveforms are compared
COHERENT = 0.72  # midway between repeated sentences and copies at 12 kbit/s
NEIGHBOURS = 8  # the most that are compared with one clip, in one leaf
LEAF = 2048  # clips that are all compared with each other
TREES = 16
CHUNK_CLIPS = 256
TOUCHING_SECONDS = 0.01  # parts that meet may overlap by their rounding


@dataclass(frozen=True)
class Fingerprint:
    ripple: np.ndarray  # the spectrum less its outline, of length 1; it has no time in it
    wave: np.ndarray  # at half of RATE_HZ, in 8 bits


def sound_hash(sound: Sound) -> str:
    """The same for the same samples, whatever file holds them."""
    hashed = hashlib.sha256(str(sound.rate).encode())
    hashed.update(np.ascontiguousarray(sound.samples).data)
    return hashed.hexdigest()[:16]


def fingerprint(sound: Sound) -> Fingerprint | None:
    """None for silence and for tones."""
    samples = soxr.resample(sound.samples - sound.samples.mean(), sound.rate, RATE_HZ, "MQ")
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, WINDOW), WINDOW)
    spectra = np.fft.rfft(frames[:: WINDOW // 4] * np.hanning(WINDOW))
    power = np.square(np.abs(spectra[:, BAND])).sum(axis=0)
    if power.sum() ** 2 <= FEWEST_BINS * np.square(power).sum():
        return None
    level = np.log(power / power.max() + FLOOR)
    padded = np.pad(level, SMOOTHING // 2, mode="edge")
    ripple = level - np.convolve(padded, np.full(SMOOTHING, 1 / SMOOTHING), "valid")
    wave = soxr.resample(np.diff(samples), 2, 1, "MQ")
    return Fingerprint(
        (ripple / (np.linalg.norm(ripple) or 1)).astype(np.float32),
        np.round(127 * wave / (np.abs(wave).max() or 1)).astype(np.int8),
    )


def coherence(one: Fingerprint, other: Fingerprint) -> float:
    """How well two waveforms agree at their best alignment, from 0 to 1.

    A speaker can repeat a sentence's melody, but not the phase of every pitch period.
    """
    size = 1 << (len(one.wave) + len(other.wave)).bit_length()
    cross = np.fft.rfft(one.wave, size) * np.fft.rfft(other.wave, size).conj()
    # Partly whitened, so that one loud vowel does not decide.
    cross /= np.sqrt(np.abs(cross)) + 1e-12
    return float(np.abs(np.fft.ifft(cross, size)).max() * size / (np.abs(cross).sum() or 1))


def connected_groups(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For each name in a pair, the first name in its group."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while (parent := parents.setdefault(name, name)) != name:
            parents[name] = parents[parent]
            name = parents[name]
        return name

    for pair in pairs:
        first, last = sorted(map(root, pair))
        parents[last] = first
    return {name: root(name) for name in sorted(parents)}


def group_duplicates(
    manifest: Manifest, prints: Mapping[str, Fingerprint], cache: Path | None = None
) -> pd.Series:
    """Name each clip's recording by the lowest hash among its sounds. `prints` go by hash.

    With a `cache`, the same sounds are searched once, however often they are read.
    """
    sounds = sorted(prints.keys() & set(manifest["audio"]))
    own = [prints[sound] for sound in sounds]
    if cache and sounds:
        recipe, key = digest("takes", versions("duplicates")), digest(sounds)
        takes = cached(cache, recipe, [key], lambda _: iter([_takes(own)]))[key]
    else:
        takes = _takes(own)
    same = [(sounds[one], sounds[other]) for one, other in takes.reshape(-1, 2)]
    groups = connected_groups([*same, *_overlapping(manifest)])
    return manifest["audio"].map(lambda sound: groups.get(sound, sound))


def _takes(prints: list[Fingerprint]) -> np.ndarray:
    """The numbers of the clips that are one take, pair after pair."""

    def coherent(pairs: np.ndarray) -> np.ndarray:
        return pairs[[coherence(prints[one], prints[other]) >= COHERENT for one, other in pairs]]

    alike = np.array(sorted(_alike(np.array([own.ripple for own in prints]))) if prints else [])
    chunks = (alike[at : at + CHUNK_CLIPS] for at in range(0, len(alike), CHUNK_CLIPS))
    return np.array([pair for pairs in thread_map(coherent, chunks) for pair in pairs], int).ravel()


def _alike(ripples: np.ndarray) -> set[tuple[int, int]]:
    """Near neighbours, from a forest of random cuts. Up to LEAF clips, the search is exact."""

    def within(leaf: np.ndarray) -> list[tuple[int, int]]:
        own = ripples[leaf]
        cosines = own @ own.T
        np.fill_diagonal(cosines, 0)
        rows = np.flatnonzero(cosines.max(axis=1) >= ALIKE)
        return [(leaf[row], leaf[other]) for row in rows for other in _nearest(cosines[row])]

    rng, trees = np.random.default_rng(0), TREES if len(ripples) > LEAF else 1
    leaves = (leaf for _ in range(trees) for leaf in _leaves(ripples, np.arange(len(ripples)), rng))
    return {(min(pair), max(pair)) for pairs in thread_map(within, leaves) for pair in pairs}


def _nearest(cosines: np.ndarray) -> np.ndarray:
    near = np.flatnonzero(cosines >= ALIKE)
    return near[np.argsort(-cosines[near])[:NEIGHBOURS]]


def _leaves(
    ripples: np.ndarray, members: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    if len(members) <= LEAF:
        yield members
        return
    along = ripples[members] @ rng.standard_normal(ripples.shape[1], np.float32)
    for half in np.array_split(members[np.argsort(along)], 2):
        yield from _leaves(ripples, half, rng)


def _overlapping(manifest: Manifest) -> Iterator[tuple[str, str]]:
    """Parts of one file that have at least half of the shorter in common."""
    parts = manifest[manifest.duplicated("path", keep=False)]
    parts = parts.assign(start=parts["start"].fillna(0), channel=channels(parts))
    parts = parts.sort_values(["path", "start"])[["path", "start", "seconds", "audio", "channel"]]
    under_way: list[tuple[str, float, float, str, str]] = []
    for path, start, seconds, audio, channel in parts.to_numpy():
        under_way = [part for part in under_way if part[0] == path and part[1] > start]
        for _, end, length, sound, other in under_way:
            shared = min(end - start, seconds) >= min(length, seconds) / 2
            if shared and _same_track(channel, other):
                yield sound, audio
        under_way.append((path, start + seconds, seconds, audio, channel))


def _same_track(one: Any, other: Any) -> Any:
    """Two channels of a file are two voices, and the mix holds both. For texts or columns."""
    return (one == other) | (one == "") | (other == "")


def by_content(manifest: Manifest, raw: Path) -> Manifest:
    """With each file's hash as its `path`, where it matters: corpora may cut up the same file."""
    if manifest[["start", "end"]].isna().all(axis=None):
        return manifest
    hashes = {path: file_hash(raw / path) for path in set(manifest["path"])}
    return manifest.assign(path=manifest["path"].map(hashes))


@dataclass(frozen=True)
class Overlap:
    """Pairs of clips from two manifests, by their indices in the columns `ours` and `theirs`."""

    copies: pd.DataFrame  # the same take, or parts of one file with any time in common
    files: pd.DataFrame  # other parts of one file


@one_blas_thread()
def find_overlap(
    ours: Manifest, theirs: Manifest, fingerprints: Callable[[Manifest], Mapping[int, Fingerprint]]
) -> Overlap:
    """An exhaustive search, by absolute paths. It reads no file if all our clips are theirs."""
    ours, theirs = ours.assign(ours=ours.index), theirs.assign(theirs=theirs.index)
    pair = ["ours", "theirs"]
    identical = ours[["audio", "ours"]].merge(theirs[["audio", "theirs"]])[pair]
    if (ours := ours.drop(index=identical["ours"])).empty:
        return Overlap(identical, identical[:0])
    near = _near(fingerprints(ours), fingerprints(theirs))
    both = by_content(pd.concat({"ours": ours, "theirs": theirs}), Path())
    both = both.assign(channel=channels(both))
    files = both.loc["theirs"].drop_duplicates(["path", "channel", "speaker"])
    copies = pd.DataFrame([*near, *_sharing_time(both)], columns=pair, dtype=int)
    others = both.loc["ours"].drop(index=copies["ours"])
    met = others[["path", "channel", "ours"]].merge(files[["path", "channel", "theirs"]], on="path")
    same_file = met.loc[_same_track(met["channel_x"], met["channel_y"]), pair].astype(int)
    return Overlap(pd.concat([identical, copies]), same_file)


def _near(
    ours: Mapping[int, Fingerprint], theirs: Mapping[int, Fingerprint]
) -> Iterator[tuple[int, int]]:
    own, others = list(ours), list(theirs)
    ripples = np.array([theirs[other].ripple for other in others])
    for start in range(0, len(own) if others else 0, CHUNK_CLIPS):
        chunk = own[start : start + CHUNK_CLIPS]
        cosines = np.array([ours[one].ripple for one in chunk]) @ ripples.T
        for one, row in zip(chunk, cosines, strict=True):
            for other in (others[place] for place in _nearest(row)):
                if coherence(ours[one], theirs[other]) >= COHERENT:
                    yield one, other


def _sharing_time(both: Manifest) -> Iterator[tuple[int, int]]:
    start = both["start"].fillna(0)
    spans = both[["path", "channel"]].assign(
        start=start, end=start + both["seconds"] - TOUCHING_SECONDS
    )
    ours, theirs = spans.loc["ours"], spans.loc["theirs"]
    parts = dict(list(theirs[theirs["path"].isin(ours["path"])].groupby("path")))
    for one, path, channel, begins, ends in ours[ours["path"].isin(parts)].itertuples():
        others = parts[path][_same_track(parts[path]["channel"], channel)]
        for other in others.index[(others["start"] < ends) & (others["end"] > begins)]:
            yield one, other
