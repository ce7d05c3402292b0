"""Preprocessing: DC offset removal, resampling, trimming of silence, and RMS normalisation."""

import numpy as np

from affetto.audio.sound import Sound
from affetto.config import Settings

BLOCK_SECONDS = 0.02
SMOOTHING_BLOCKS = 25  # to each side
PASSES = 8
BEYOND_BLOCKS = 2  # past each end, where the drift is continued


class Preprocessing(Settings):
    """The constants between a sound and its features. A bundle keeps those that trained it."""

    offset_limit: float = 0.05  # a DC offset above this share of the RMS is removed
    drift_limit: float = 0.25  # and so is a slow drift above this share
    shortest_seconds: float = 0.1
    window_seconds: float = 0.025
    margin_seconds: float = 0.05
    speech_range_db: float = 35  # below the loudest window, nothing fainter is speech
    sure_speech_db: float = 13  # and anything louder is, however noisy the recording
    noise_quantile: float = 0.1
    above_noise_db: float = 6
    level_rms: float = 0.05
    chunk_seconds: float = 29  # the most that an encoder hears at once: Whisper has room for 30
    tail_samples: int = 1600  # of silence after a clip, in which Whisper hears that it has ended
    mel_range_db: float = 80  # below a clip's loudest band, where the MFCCs' spectrogram is cut off


DEFAULTS = Preprocessing()


def preprocess(
    sound: Sound, rate: int, *, trim: bool, level: bool, settings: Preprocessing = DEFAULTS
) -> np.ndarray:
    sound = remove_offset(sound, settings.offset_limit, settings.drift_limit)
    if trim:
        # Zeros go before resampling, so that added silence leaves every sample as it was.
        trimmed = _trim_zeros(sound.samples)
        sound = sound if len(trimmed) == len(sound.samples) else Sound(trimmed, sound.rate)
    samples = sound.at(rate).samples
    samples = np.pad(samples, (0, max(0, round(settings.shortest_seconds * rate) - len(samples))))
    if trim:
        samples = samples[speech_span(samples, rate, settings)]
    if level and samples.any():
        rms = np.sqrt(np.mean(np.square(samples, dtype=np.float64)))
        samples = samples * (settings.level_rms / rms)
    return samples.astype(np.float32)


def speech_span(samples: np.ndarray, rate: int, settings: Preprocessing = DEFAULTS) -> slice:
    """From the first to the last window that stands out from the noise, with a margin."""
    window, margin = round(settings.window_seconds * rate), round(settings.margin_seconds * rate)
    total = np.cumsum(np.square(samples, dtype=np.float64))
    energy = total[window:] - total[:-window]
    peak, noise = energy.max(), np.quantile(energy, settings.noise_quantile)
    threshold = np.clip(
        noise * 10 ** (settings.above_noise_db / 10),
        peak * 10 ** (-settings.speech_range_db / 10),
        peak * 10 ** (-settings.sure_speech_db / 10),
    )
    loud = np.flatnonzero(energy >= threshold)
    return slice(max(0, loud[0] - margin), loud[-1] + window + margin)


def remove_offset(sound: Sound, offset_limit: float, drift_limit: float) -> Sound:
    """A sound within both limits, which are shares of its RMS, comes back as it is."""
    samples, size = sound.samples, round(BLOCK_SECONDS * sound.rate)
    blocks = samples[: len(samples) // size * size].reshape(-1, size)
    # Digital silence, and a block that may hold some, says nothing of the recorder's offset.
    varying = np.pad(blocks.max(axis=1) > blocks.min(axis=1), 1, constant_values=True)
    live = varying[:-2] & varying[1:-1] & varying[2:]
    if live.sum() < 2:
        return sound
    means = blocks.mean(axis=1)
    rms = np.sqrt(blocks.var(axis=1)[live].mean())
    if _smooth(means, live)[live].std() > drift_limit * rms:
        baseline = _drift(means, live, np.arange(len(samples)) / size)
    elif abs(means[live].mean()) > offset_limit * rms:
        baseline = means[live].mean()
    else:
        return sound
    centred = np.where(_digital_silence(samples, size), 0, samples - baseline)
    return Sound(centred.astype(np.float32), sound.rate)


def _trim_zeros(samples: np.ndarray) -> np.ndarray:
    """NumPy's own lists every sample that is not zero, and takes many times as long."""
    live = samples != 0
    return samples[live.argmax() : len(live) - live[::-1].argmax()] if live.any() else samples[:0]


def _drift(means: np.ndarray, live: np.ndarray, times: np.ndarray) -> np.ndarray:
    """What lies below about 1 Hz, at times that are counted in blocks."""
    means, live = np.pad(means, BEYOND_BLOCKS), np.pad(live, BEYOND_BLOCKS)
    drift = np.zeros(len(means))
    for _ in range(PASSES):  # one pass would flatten the bends
        drift += _smooth(means - drift, live)
    return np.interp(times, np.arange(len(drift)) + 0.5 - BEYOND_BLOCKS, drift)


def _smooth(values: np.ndarray, live: np.ndarray) -> np.ndarray:
    """Local linear regression. Unlike a moving average, it follows a slope to the very ends."""
    lags = np.arange(-SMOOTHING_BLOCKS, SMOOTHING_BLOCKS + 1)

    def moment(series: np.ndarray, power: int) -> np.ndarray:
        sums = np.convolve(series, np.hanning(len(lags)) * lags**power)
        return sums[SMOOTHING_BLOCKS:-SMOOTHING_BLOCKS]

    count, first, second = (moment(live, power) for power in range(3))
    fit = second * moment(values * live, 0) - first * moment(values * live, 1)
    return fit / (count * second - first**2 + 1e-6)


def _digital_silence(samples: np.ndarray, shortest: int) -> np.ndarray:
    """Where one value is held, be it zero or the offset."""
    lengths = np.diff(np.flatnonzero(np.diff(samples, prepend=np.nan, append=np.nan)))
    return np.repeat(lengths >= shortest, lengths)
