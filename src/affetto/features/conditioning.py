"""Bringing a sound to a feature set's rate, without its silent ends, at one level."""

import numpy as np

from affetto.audio import Sound

WINDOW_SECONDS = 0.025
MARGIN_SECONDS = 0.05
SHORTEST_SECONDS = 0.1
SPEECH_RANGE_DB = 35  # below the loudest window, nothing fainter is speech
SURE_SPEECH_DB = 13  # and anything louder is, however noisy the recording
ABOVE_NOISE_DB = 6
LEVEL_RMS = 0.05


def condition(sound: Sound, rate: int, *, trim: bool, level: bool) -> np.ndarray:
    if trim:
        # Zeros go before resampling, so that added silence leaves every sample as it was.
        sound = Sound(np.trim_zeros(sound.samples), sound.rate)
    samples = sound.at(rate).samples
    samples = np.pad(samples, (0, max(0, round(SHORTEST_SECONDS * rate) - len(samples))))
    if trim:
        samples = samples[speech_span(samples, rate)]
    if level and samples.any():
        samples = samples * (LEVEL_RMS / np.sqrt(np.mean(np.square(samples, dtype=np.float64))))
    return samples.astype(np.float32)


def speech_span(samples: np.ndarray, rate: int) -> slice:
    """From the first to the last window that stands out from the noise, with a margin."""
    window, margin = round(WINDOW_SECONDS * rate), round(MARGIN_SECONDS * rate)
    total = np.cumsum(np.square(samples, dtype=np.float64))
    energy = total[window:] - total[:-window]
    peak, noise = energy.max(), np.quantile(energy, 0.1)
    threshold = np.clip(
        noise * 10 ** (ABOVE_NOISE_DB / 10),
        peak * 10 ** (-SPEECH_RANGE_DB / 10),
        peak * 10 ** (-SURE_SPEECH_DB / 10),
    )
    loud = np.flatnonzero(energy >= threshold)
    return slice(max(0, loud[0] - margin), loud[-1] + window + margin)
