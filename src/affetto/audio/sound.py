"""The one door for sound: files of any format, and arrays, become mono float samples."""

import io
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile
import soxr

from affetto.audio.decoding import HEADERLESS, PLAIN, decode
from affetto.audio.decoding.base import BadSound, Blocks, Limits, check_rate

# The most silence that gaps in a file's timestamps may add: held in memory, and passing by.
HELD_GAP_SECONDS, STREAMED_GAP_SECONDS = 15 * 60, 4 * 3600
MOST_CHANNELS = 64

Span = tuple[float, float | None]  # in seconds; with no end, to the end of the file


@dataclass(frozen=True)
class Sound:
    samples: np.ndarray  # mono float32, full scale at 1
    rate: int  # Hz

    @classmethod
    def of(cls, array: Any, rate: int) -> "Sound":
        """From integer or float samples. Of two axes, the shorter holds the channels."""
        return cls(Mixer().mix(as_frames(array)), as_rate(rate))

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate

    def at(self, rate: int) -> "Sound":
        if rate == self.rate:
            return self
        return Sound(soxr.resample(self.samples, self.rate, rate), rate)

    def part(self, start: float, end: float | None) -> "Sound":
        """Between two times in seconds or, with no `end`, from the first on.

        It is a copy, so that a part which waits its turn does not keep an hour in memory.
        """
        last = None if end is None else round(end * self.rate)
        return Sound(self.samples[round(start * self.rate) : last].copy(), self.rate)


class Mixer:
    """Averages the channels of successive blocks, less silent ones, and rights inverted ones."""

    def __init__(self) -> None:
        self._products: Any = 0.0

    def mix(self, frames: np.ndarray) -> np.ndarray:
        if frames.shape[1] == 1:
            return np.ascontiguousarray(frames[:, 0])
        # Summed over all blocks so far, so that the mix does not jump from one to the next.
        if np.shape(self._products) != (frames.shape[1],) * 2:
            self._products = 0.0
        products = self._products = self._products + (frames.T @ frames).astype(float)
        energy = np.diag(products)
        loudest = energy.argmax()
        weights = np.where(products[loudest] < -0.5 * np.sqrt(energy * energy[loudest]), -1, 1)
        weights *= energy >= 1e-6 * energy[loudest]
        heard = np.flatnonzero(weights)
        return frames @ (weights * weights[heard[0]] / len(heard)).astype(np.float32)


def as_frames(array: Any, *, block: bool = False) -> np.ndarray:
    """Float32 frames by channels, from integer or float samples.

    Of two axes, the shorter holds the channels. A `block` of a stream may be too short or too
    quiet to guess from, so its channels come last, and its type alone tells its scale.
    """
    wrong = "samples must be numbers, in one dimension or in two."
    try:
        samples = np.asarray(array)
    except (ValueError, TypeError, RuntimeError) as error:  # uneven rows, a tensor on a GPU
        raise BadSound(f"{wrong} {error}") from None
    if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
        raise BadSound(wrong)
    if not samples.size and not block:
        raise BadSound("it holds no samples.")
    if not samples.size:
        return np.empty((0, 1), np.float32)
    if samples.dtype.kind in "iu":
        samples = _from_integers(samples, block)
    frames = samples.reshape(len(samples), -1).astype(np.float32, copy=False)
    frames = frames.T if len(frames) < frames.shape[1] and not block else frames
    if frames.shape[1] > MOST_CHANNELS:
        raise BadSound(f"an array of shape {samples.shape} is not samples by channels.")
    _check_finite(frames)
    return frames


def as_rate(rate: Any) -> int:
    try:
        check_rate(rate := int(rate))
    except (ValueError, TypeError, OverflowError):
        raise BadSound("its sample rate must be one number, in Hz.") from None
    return rate


def _check_finite(frames: np.ndarray) -> None:
    if frames.size and not -1e12 < frames.min() <= frames.max() < 1e12:
        raise BadSound("some samples are NaN or infinite. Export it again.")


def mixed(blocks: Iterable[tuple[np.ndarray, int]]) -> Iterator[Sound]:
    mixer = Mixer()
    return (Sound(mixer.mix(frames), rate) for frames, rate in blocks)


def read_sound(source: Path | bytes) -> Sound:
    """Decode a file, at its own rate."""
    blocks = list(mixed(_decoded(source, Limits(inf, HELD_GAP_SECONDS))))
    return Sound(np.concatenate([block.samples for block in blocks]), blocks[0].rate)


def stream_sound(source: Path | bytes, longest: float = inf) -> Iterator[Sound]:
    """The same in blocks, at least one."""
    return mixed(stream_channels(source, longest))


def stream_channels(source: Path | bytes, longest: float = inf) -> Blocks:
    """The same with the channels apart."""
    return _decoded(source, Limits(longest, STREAMED_GAP_SECONDS))


def read_spans(
    source: Path, spans: Sequence[Span], channel: int | None = None
) -> Iterator[tuple[Sound, float]]:
    """Each span as `read_sound(source).part(...)` has it, and the seconds decoded by then.

    The file is decoded once, and only spans are kept: one at a time, if they come by their starts.
    It does not seek, since a lossy codec and the mix of channels depend on what came before.
    With a `channel`, counted from 0, only that one is heard.
    """
    endless = any(end is None for _, end in spans)
    limits = Limits(inf, HELD_GAP_SECONDS if endless else STREAMED_GAP_SECONDS)
    blocks = mixed(_decoded(source, limits, channel))
    ahead = deque(sorted(range(len(spans)), key=lambda index: spans[index][0]))
    pieces: dict[int, list[np.ndarray]] = {}
    position = rate = 0
    for turn, (_, end) in enumerate(spans):
        while turn not in pieces or end is None or position < round(end * rate):
            if (block := next(blocks, None)) is None:
                break
            rate, reached = block.rate, position + len(block.samples)
            while ahead and round(spans[ahead[0]][0] * rate) < reached:
                pieces[ahead.popleft()] = []
            for index, own in pieces.items():
                first, last = (
                    None if time is None else max(round(time * rate) - position, 0)
                    for time in spans[index]
                )
                piece = block.samples[first:last]
                # Long spans share their blocks, and a short one does not keep its block alive.
                own.append(piece if len(piece) == len(block.samples) else piece.copy())
            position = reached
        samples = np.concatenate(pieces.pop(turn, [np.empty(0, np.float32)]))
        yield Sound(samples, rate), position / rate


def is_surely_mono(path: Path) -> bool:
    """By the header of a WAV or a FLAC file. Others would have to be decoded to tell."""
    try:
        with _open(path) as file:
            return file.read(4) in PLAIN and soundfile.info(path).channels == 1
    except (BadSound, soundfile.LibsndfileError, UnicodeError):
        return False


def format_hint(path: Path) -> str:
    """The extension, if it is that of a format with no header. Else the content alone decides."""
    return suffix if (suffix := path.suffix.lower()) in HEADERLESS else ""


def _decoded(source: Path | bytes, limits: Limits, channel: int | None = None) -> Blocks:
    hint = "" if isinstance(source, bytes) else format_hint(Path(source))
    try:
        with _open(source) as file:
            seconds = 0.0
            blocks = decode(file, hint, limits)
            for frames, rate in blocks if channel is None else _one_channel(blocks, channel):
                if len(frames):
                    _check_finite(frames)
                    seconds += len(frames) / rate
                    limits.check_length(seconds)
                    yield frames, rate
        if not seconds:
            raise BadSound("it holds no samples.")
    except BadSound as error:
        if isinstance(source, bytes):
            raise
        raise type(error)(error.cause, source) from None


def _one_channel(blocks: Blocks, channel: int) -> Blocks:
    for block, rate in blocks:
        if channel >= (count := block.shape[1]):
            has = f"{count} channels" if count > 1 else "one channel"
            raise BadSound(f"it has {has}, and so no channel {channel}, counted from 0.")
        yield block[:, channel : channel + 1], rate


def _open(source: Path | bytes) -> BinaryIO:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    try:
        if Path(source).is_dir():
            raise BadSound("it is a folder. Give the recordings in it.")
        if not Path(source).is_file():
            raise BadSound("there is no such file.")
        return Path(source).open("rb", buffering=0)
    except OSError as error:
        raise BadSound(f"it cannot be opened ({error.strerror}).") from None


def _from_integers(samples: np.ndarray, by_type: bool) -> np.ndarray:
    bits = 8 * samples.dtype.itemsize
    if samples.dtype.kind == "u":
        return samples / 2.0 ** (bits - 1) - 1
    # Lists and casts put narrow samples into wide types.
    if by_type:
        bits = 16 if bits == 64 else bits
    elif bits > 8:
        peak = max(int(samples.max()), -int(samples.min()))
        bits = next(width for width in (16, 32, bits) if peak <= 2 ** (width - 1))
    return samples.astype(np.float32) / 2 ** (bits - 1)
