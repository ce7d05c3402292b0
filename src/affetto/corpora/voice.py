"""A source-filter synthesiser: glottal pulses and hiss, through formants that move."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

RATE_HZ = 16_000
HOP = 128  # samples from one filter to the next
PAUSE_SECONDS = 0.2


class Phone(NamedTuple):
    formants_hz: tuple[float, float, float]
    voicing: float = 1.0
    hiss: float = 0.0
    hiss_hz: float = 3000.0


VOWELS = [
    Phone(formants)
    for formants in [
        (730, 1150, 2450),
        (520, 1850, 2500),
        (300, 2250, 3000),
        (540, 880, 2400),
        (330, 900, 2250),
        (660, 1700, 2400),
    ]
]
CONSONANTS = [
    Phone((260, 1000, 2300), 0.35),  # m
    Phone((260, 1600, 2600), 0.35),  # n
    Phone((350, 1150, 2800), 0.55),  # l
    Phone((200, 900, 2200), 0.08),  # b
    Phone((200, 1700, 2600), 0.08, 0.02, 3800),  # d
    Phone((300, 1600, 2600), 0.0, 0.12, 6000),  # s
    Phone((300, 1900, 2500), 0.0, 0.15, 3200),  # sh
]
PAUSE = Phone((500, 1500, 2500), 0.0)


class Prosody(NamedTuple):
    pitch: float  # semitones above the voice's own
    melody: float  # semitones between syllables
    slope: float  # semitones over the sentence
    pace: float  # syllables a second
    tilt: float  # above 0 is pressed and bright, below is soft
    breath: float
    tremor: float  # semitones


@dataclass(frozen=True)
class Voice:
    pitch_hz: float
    tract: float  # scales the formants
    pace: float
    tilt: float

    @classmethod
    def draw(cls, gender: str, chance: np.random.Generator) -> "Voice":
        pitch_hz, tract = (115, 1.0) if gender == "male" else (205, 1.15)
        varied = np.exp(chance.normal(0, [0.1, 0.04, 0.06]))
        return cls(pitch_hz * varied[0], tract * varied[1], varied[2], chance.normal(0, 0.08))


def speak(
    voice: Voice, prosody: Prosody, words: np.random.Generator, chance: np.random.Generator
) -> np.ndarray:
    """One take. `words` chooses the syllables, and `chance` all that differs between takes."""
    count = int(words.integers(6, 9))
    syllables = zip(
        *(words.integers(len(s), size=count) for s in (CONSONANTS, VOWELS)), strict=True
    )
    phones = [PAUSE, *(p for c, v in syllables for p in (CONSONANTS[c], VOWELS[v])), PAUSE]
    shares = np.tile([0.35, 0.65], count) * np.exp(chance.normal(0, 0.2, 2 * count))
    pace = prosody.pace * voice.pace * np.exp(chance.normal(0, 0.06))
    lengths = np.r_[PAUSE_SECONDS, shares / pace, PAUSE_SECONDS]
    ends = np.cumsum(lengths)
    frames = np.arange(0, ends[-1], HOP / RATE_HZ)
    # Each phone holds its middle, and glides to the next.
    held = np.c_[ends - 0.75 * lengths, ends - 0.25 * lengths].ravel()
    targets = np.repeat([[*phone.formants_hz, *phone[1:]] for phone in phones], 2, axis=0)
    *formants, voicing, hiss, hiss_hz = (np.interp(frames, held, t)[:, None] for t in targets.T)

    time = np.arange((len(frames) + 1) * HOP) / RATE_HZ
    accents = np.interp(time, ends[2::2], chance.normal(0, prosody.melody, count))
    tremor = prosody.tremor * np.sin(2 * np.pi * chance.uniform(6, 8) * time)
    jitter = np.interp(time, frames, chance.normal(0, 0.15, len(frames)))
    line = prosody.pitch + chance.normal(0, 0.8) + prosody.slope * (time / time[-1] - 0.5)
    pitch_hz = voice.pitch_hz * 2 ** ((line + accents + tremor + jitter) / 12)
    phase = np.pi * (np.cumsum(pitch_hz) / RATE_HZ % 1) + 1e-9
    harmonics = RATE_HZ / 2 // pitch_hz
    pulses = (np.sin((2 * harmonics + 1) * phase) / np.sin(phase) - 1) / np.sqrt(2 * harmonics)
    noise = chance.normal(size=len(time))

    hz = np.fft.rfftfreq(4 * HOP, 1 / RATE_HZ)
    tilt = prosody.tilt + voice.tilt + chance.normal(0, 0.08)
    tract = (1 + 1j * hz / 300) ** (0.6 * tilt - 0.9)
    for number, centre in enumerate([*formants, 3400, 4400, 5400, 6400]):
        tract = tract * _resonance(hz, centre * voice.tract, 80 + 45 * number)
    tract /= np.sqrt(np.mean(np.abs(tract) ** 2, axis=1, keepdims=True))
    breathy = pulses + prosody.breath * np.diff(noise, prepend=0)
    band = np.exp(-(((hz - hiss_hz) / 1200) ** 2))
    samples = _filtered(breathy, voicing * tract) + _filtered(noise, hiss * band)
    peak = chance.uniform(0.3, 0.6)
    return samples * peak / np.abs(samples).max() + chance.normal(0, 2e-4, len(samples))


def _resonance(hz: np.ndarray, centre_hz: np.ndarray | float, width_hz: float) -> np.ndarray:
    radius, delay = np.exp(-np.pi * width_hz / RATE_HZ), np.exp(-2j * np.pi * hz / RATE_HZ)
    return 1 / (
        1 - 2 * radius * np.cos(2 * np.pi * centre_hz / RATE_HZ) * delay + (radius * delay) ** 2
    )


def _filtered(source: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """Overlap and add, with a frequency response for each hop."""
    windows = np.lib.stride_tricks.sliding_window_view(source, 2 * HOP)[::HOP]
    spectra = np.fft.rfft(windows * np.hanning(2 * HOP + 1)[:-1], 4 * HOP)
    pieces = np.fft.irfft(spectra * responses).reshape(len(windows), 4, HOP)
    shifted = [np.pad(pieces[:, part], ((part, 3 - part), (0, 0))) for part in range(4)]
    return np.sum(shifted, axis=0).ravel()
