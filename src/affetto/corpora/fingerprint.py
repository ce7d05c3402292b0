"""Telling that two sounds are the same take, though resampled, louder, padded or re-encoded."""

import hashlib
from dataclasses import dataclass

import numpy as np
import soxr

from affetto.audio import Sound

RATE_HZ = 4_000
WINDOW = 1024  # fine enough to part the harmonics of a voice
BAND = slice(26, 474)  # 100 to 1,850 Hz, which every codec keeps
SMOOTHING = 17  # bins
FLOOR = 1e-3  # of the strongest bin; below it lies a codec's noise
FEWEST_BINS = 5  # a sound that fills fewer is a steady tone, and like any other of its pitch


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
