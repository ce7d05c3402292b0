"""Telling a speaker on each channel from ordinary stereo, and each voice from its crosstalk.

One voice reaches the channels in about one ratio, whatever their gains, delays and room. With a
speaker on each, the ratio swings as they take turns, and gains cannot hide that swing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import permutations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from affetto.audio.decoding.base import Blocks
from affetto.audio.segmentation import MARGIN, WINDOW_SECONDS, Segmenter, Utterance
from affetto.audio.vad import FRAME_SECONDS

HOLD = 8  # frames to each side, which outlast a delay between the channels and the early echoes
PEAK_DB, RANGE_DB, ABOVE_FLOOR_DB = 6, 45, 12
FEWEST_PEAKS = 8  # frames, about two words' worth
LEAST_SWING_DB = 14
ABOVE_CROSSTALK_DB = 5
LEAST_SPEECH_SECONDS = 0.8
SAME_ENVELOPE = 0.72  # a correlation that one voice keeps even in a hall
SAME_WAVE = 16  # standard deviations of the whitened cross-correlation; chance gives up to 12

Voices = dict[int, np.ndarray | None]  # by channel: the frames that are no crosstalk, or None: all


def find_voices(read: Callable[[], Blocks], every: bool = False) -> Voices:
    """The channels with a voice of their own, if there are several, or else `every` channel.

    It reads the recording once for its levels, and again only until those voices have spoken.
    """
    levels = _levels(read())
    crosstalk = _crosstalk(levels)
    if every:
        return {channel: _own(levels, crosstalk, channel) for channel in range(len(levels))}
    distinct: list[int] = []
    for channel in np.argsort(-levels.max(axis=1), kind="stable").tolist():
        pairs = ((channel, other) for other in distinct)
        if all(pair in crosstalk or _unrelated(read, levels, pair) for pair in pairs):
            distinct.append(channel)
    if len(distinct) < 2:
        return {}
    voices = {channel: _own(levels, crosstalk, channel) for channel in sorted(distinct)}
    seconds: dict[int, float] = defaultdict(float)
    speaking = {}
    for channel, utterance in cut_channels(read(), voices):
        seconds[channel] += utterance.sound.seconds
        if seconds[channel] >= LEAST_SPEECH_SECONDS:
            speaking[channel] = voices[channel]
        if len(speaking) == len(voices):
            return voices
    return dict(sorted(speaking.items())) if len(speaking) > 1 else {}


def cut_channels(blocks: Blocks, voices: Voices) -> Iterator[tuple[int, Utterance]]:
    """Each utterance with its channel. Those of one channel are in order."""
    segmenters: dict[int, Segmenter] = {}
    for frames, rate in blocks:
        segmenters = segmenters or {c: Segmenter(rate, own) for c, own in voices.items()}
        for channel, segmenter in segmenters.items():
            yield from ((channel, piece) for piece in segmenter.push(channel_of(frames, channel)))
    for channel, segmenter in segmenters.items():
        yield from ((channel, piece) for piece in segmenter.close())


def channel_of(frames: np.ndarray, channel: int) -> np.ndarray:
    """Files that were joined end to end can lose a channel on the way."""
    return frames[:, min(channel, frames.shape[1] - 1)]


def channel_name(channel: int) -> str:
    return f"channel {channel}"


def busiest(voices: Voices, spans: Iterable[tuple[float, float]]) -> int | None:
    """The channel whose own voice fills the most of these times, if the voices take turns."""
    parts = [slice(int(start / FRAME_SECONDS), int(end / FRAME_SECONDS)) for start, end in spans]
    masks = {channel: own for channel, own in voices.items() if own is not None}
    return max(masks, key=lambda c: sum(masks[c][part].sum() for part in parts), default=None)


def _levels(blocks: Blocks) -> np.ndarray:
    """In dB, channels by the detector's frames."""
    parts: list[np.ndarray] = []
    held, done = np.empty((0, 0), np.float32), 0
    for frames, rate in blocks:
        block = np.array([channel_of(frames, c) for c in range(len(held) or frames.shape[1])])
        held, size = np.hstack([held, block]) if len(held) else block, FRAME_SECONDS * rate
        edges = np.round((done + np.arange(held.shape[1] // size + 1)) * size).astype(int)
        edges = edges[edges - edges[0] <= held.shape[1]] - edges[0]
        if len(edges) > 1:
            # The difference takes out an offset and hum, which would hide a quiet voice.
            power = np.square(np.diff(held[:, : edges[-1]], prepend=held[:, :1]))
            parts.append(np.add.reduceat(power, edges[:-1], axis=1))
        held, done = held[:, edges[-1] :], done + len(edges) - 1
    power = np.hstack(parts)
    return 10 * np.log10(power + 1e-9 * power.max() + 1e-30)


def _crosstalk(levels: np.ndarray) -> dict[tuple[int, int], float]:
    """For each pair with different sources: the first one's gain into the second, in dB."""
    held = _around(levels, HOLD).max(axis=-1)
    faintest = np.maximum(levels.max(axis=1) - RANGE_DB, _floor(levels) + ABOVE_FLOOR_DB)
    peaks = (levels > held - PEAK_DB) & (levels > faintest[:, None])
    found = {}
    for one, other in permutations(np.flatnonzero(peaks.sum(axis=1) >= FEWEST_PEAKS).tolist(), 2):
        ahead, behind = (np.sort((held[one] - held[other])[peaks[c]]) for c in (one, other))
        # Each speaker's frames lie at one end, however seldom they speak.
        ends = ahead[-FEWEST_PEAKS], behind[FEWEST_PEAKS - 1]
        if ends[0] - ends[1] >= LEAST_SWING_DB:
            middle = np.mean(ends)
            lead, lag = np.median(ahead[ahead > middle]), np.median(behind[behind < middle])
            if lead - lag >= LEAST_SWING_DB:
                found[one, other] = -float(lead)
    return found


def _unrelated(read: Callable[[], Blocks], levels: np.ndarray, pair: tuple[int, int]) -> bool:
    """For a clip whose speakers talk at once and take no turns: nothing of one is in the other."""
    one, other = 10 ** (levels[list(pair)] / 40)
    if len(one) * FRAME_SECONDS > WINDOW_SECONDS or not (np.ptp(one) and np.ptp(other)):
        return False
    heard = _around((one > one.max() / 5) | (other > other.max() / 5), 2).any(axis=-1)
    shifted = _around(other, HOLD)[heard].T
    with np.errstate(all="ignore"):
        if not np.corrcoef(one[heard], shifted)[0, 1:].max() < SAME_ENVELOPE:
            return False
    waves = np.hstack([[channel_of(frames, channel) for channel in pair] for frames, _ in read()])
    # Tapered, or the edges that both share would pass for a common sound.
    first, second = np.fft.rfft(waves * np.hanning(waves.shape[1]), 1 << waves[0].size.bit_length())
    cross = first * second.conj()
    correlation = np.fft.irfft(cross / (np.abs(cross) + 1e-30))  # GCC-PHAT
    return bool(np.abs(correlation).max() < SAME_WAVE * correlation.std())


def _own(
    levels: np.ndarray, crosstalk: dict[tuple[int, int], float], channel: int
) -> np.ndarray | None:
    """The frames near sound that neither the noise nor the other channels explain."""
    leaks = [
        _around(levels[source], HOLD).max(axis=-1) + gain
        for (source, target), gain in crosstalk.items()
        if target == channel
    ]
    if not leaks:
        return None
    explained = np.maximum(np.max(leaks, axis=0), _floor(levels[channel]))
    above = levels[channel] > explained + ABOVE_CROSSTALK_DB
    return _around(_around(above, 1).min(axis=-1), MARGIN).max(axis=-1)


def _floor(levels: np.ndarray) -> np.ndarray:
    return np.quantile(levels, 0.1, axis=-1)


def _around(values: np.ndarray, reach: int) -> np.ndarray:
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(reach, reach)], "edge")
    return sliding_window_view(padded, 2 * reach + 1, axis=-1)
