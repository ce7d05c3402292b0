"""Augmentation effects. Each takes samples, their rate and a random generator."""

import io
from collections.abc import Callable

import numpy as np
import soundfile
import soxr
from numpy.random import Generator
from scipy import fft

from affetto.audio.sound import read_sound
from affetto.parallel import one_torch_thread

Effect = Callable[[np.ndarray, int, Generator], np.ndarray]

PITCH_RATIOS = [(8, 9), (9, 8), (16, 17), (17, 16)]  # about two semitones and one, down and up


def slower(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """Slower and lower, as a larger speaker would sound."""
    return soxr.resample(samples, rate * rng.uniform(0.85, 0.97), rate)


def faster(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    return soxr.resample(samples, rate * rng.uniform(1.03, 1.15), rate)


def speed(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """Slower or faster."""
    return (slower if rng.random() < 0.5 else faster)(samples, rate, rng)


@one_torch_thread()
def pitch(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """Another pitch at the same pace. torchaudio's own `pitch_shift` takes seconds a clip."""
    import torch
    from torchaudio.functional import phase_vocoder

    ratio = np.divide(*PITCH_RATIOS[rng.integers(len(PITCH_RATIOS))])
    size = 1 << round(np.log2(0.032 * rate))
    window, hop = torch.hann_window(size), size // 4
    spectrum = torch.stft(
        torch.from_numpy(samples),
        size,
        hop,
        window=window,
        pad_mode="constant",
        return_complex=True,
    )
    advance = torch.linspace(0, np.pi * hop, len(spectrum))[:, None]
    stretched = torch.istft(phase_vocoder(spectrum, 1 / ratio, advance), size, hop, window=window)
    return _fit(soxr.resample(stretched.numpy(), rate * ratio, rate), len(samples))


def hiss(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """Faint white noise, of up to 0.5% of the peak."""
    level = rng.uniform(0, 0.005) * np.abs(samples).max()
    return samples + level * rng.standard_normal(len(samples))


def noise(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """Noise of any colour from white to brown, 3 to 30 dB below the clip."""
    size = fft.next_fast_len(len(samples), real=True)
    slope = np.maximum(fft.rfftfreq(size, 1 / rate), 50) ** -rng.uniform(0, 1)
    added = fft.irfft(fft.rfft(rng.standard_normal(size)) * slope, size)[: len(samples)]
    return samples + added * samples.std() / added.std() * 10 ** (-rng.uniform(3, 30) / 20)


def room(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """A direct path, and a tail that falls by 60 dB in 0.15 to 0.8 s."""
    length = round(rng.uniform(0.15, 0.8) * rate)
    response = rng.standard_normal(length) * np.logspace(0, -3, length)
    response *= 10 ** (-rng.uniform(-3, 10) / 20) / np.linalg.norm(response)
    response[0] = 1
    size = fft.next_fast_len(len(samples) + length, real=True)
    return fft.irfft(fft.rfft(samples, size) * fft.rfft(response, size), size)[: len(samples)]


def microphone(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """An uneven response: each octave is raised or lowered, with a deviation of 4 dB."""
    gains = rng.normal(0, 4, 10)
    return _filtered(
        samples, rate, lambda hertz: 10 ** (np.interp(np.log2(hertz / 62.5), range(10), gains) / 20)
    )


def telephone(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """The band of a telephone line."""
    low, high = rng.uniform(100, 400), rng.uniform(3000, 4000)
    return _filtered(
        samples, rate, lambda hertz: ((1 + (low / hertz) ** 8) * (1 + (hertz / high) ** 60)) ** -0.5
    )


def line(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """The telephone band at 8 kHz, in 4 to 8 bits of mu-law."""
    narrow = soxr.resample(telephone(samples, rate, rng), rate, 8_000)
    peak, steps = np.abs(narrow).max() or 1, 2 ** rng.uniform(3, 7)
    levels = np.round(np.log1p(255 * np.abs(narrow) / peak) / np.log(256) * steps) / steps
    return soxr.resample(np.sign(narrow) * peak * (256**levels - 1) / 255, 8_000, rate)


def codec(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """Through MP3 at one of its lowest qualities."""
    file, peak = io.BytesIO(), np.abs(samples).max() or 1
    narrow = int(rng.choice([8_000, 16_000]))
    soundfile.write(
        file,
        soxr.resample(samples / peak / 2, rate, narrow),
        narrow,
        format="MP3",
        compression_level=rng.uniform(0.7, 0.99),
    )
    return read_sound(file.getvalue()).at(rate).samples * peak * 2


def channel(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """Some of what lies between a speaker and a recording, in the order in which it happens."""
    for effect, probability in [(room, 0.4), (noise, 0.6), (telephone, 0.3), (codec, 0.2)]:
        if rng.random() < probability:
            samples = effect(samples, rate, rng)
    return samples


def halting(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """As people talk: in a fragment, or with pauses, and at times with a fainter voice beside."""
    loud = np.flatnonzero(np.abs(samples) >= 0.1 * np.abs(samples).max())
    samples = samples[max(loud[0] - rate // 5, 0) : loud[-1] + rate // 5]
    if rng.random() < 0.4:
        length = min(round(rng.uniform(0.6, 2) * rate), len(samples))
        samples = samples[rng.integers(len(samples) - length + 1) :][:length]
    else:
        first, *others = np.split(samples, np.sort(rng.integers(len(samples), size=2)))
        gaps = (np.pad(part, (round(rng.uniform(0.1, 0.45) * rate), 0)) for part in others)
        samples = np.concatenate([first, *gaps])
    if rng.random() < 0.3:
        other = np.roll(_fit(speed(samples, rate, rng), len(samples)), rng.integers(len(samples)))
        samples = samples + other * 10 ** (-rng.uniform(6, 20) / 20)
    return samples


def distant(samples: np.ndarray, rate: int, rng: Generator) -> np.ndarray:
    """A soft voice across a table: duller by 1 to 6 dB an octave, in a room, and in its noise."""
    slope = rng.uniform(1, 6) / 6
    samples = _filtered(samples, rate, lambda hertz: (1 + (hertz / 400) ** 2) ** (-slope / 2))
    return noise(room(samples, rate, rng), rate, rng)


def _filtered(
    samples: np.ndarray, rate: int, gain: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    size = fft.next_fast_len(len(samples), real=True)
    hertz = np.maximum(fft.rfftfreq(size, 1 / rate), 1)
    return fft.irfft(fft.rfft(samples, size) * gain(hertz), size)[: len(samples)]


def _fit(samples: np.ndarray, length: int) -> np.ndarray:
    return np.pad(samples[:length], (0, max(0, length - len(samples))))


EFFECTS: dict[str, Effect] = {
    effect.__name__: effect
    for effect in (
        slower,
        faster,
        speed,
        pitch,
        hiss,
        noise,
        room,
        microphone,
        telephone,
        line,
        codec,
        channel,
        halting,
        distant,
    )
}
