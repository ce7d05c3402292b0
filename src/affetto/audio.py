"""The one door for sound: files of any format, and arrays, become mono float samples."""

import io
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import soundfile
import soxr

from affetto.errors import UserError

LOWEST_HZ, HIGHEST_HZ = 4_000, 384_000
BLOCK_SAMPLES = 2**21  # over all channels
# Containers that hold their own sound. Playlists, which name other files, are not among them.
CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,ogg,"
    "w64,wav,wv"
)
CUT_OFF = "the file is cut off or damaged. Copy or export it again."

Blocks = Iterator[tuple[np.ndarray, int]]  # frames by channels, and their rate


class BadSound(UserError):
    def __init__(self, cause: str, thing: object = "The recording") -> None:
        super().__init__(f"{thing}: {cause}")
        self.cause = cause


class TooLong(BadSound):
    """Past the caller's limit, and otherwise sound."""


@dataclass(frozen=True)
class Sound:
    samples: np.ndarray  # mono float32, full scale at 1
    rate: int  # Hz

    @classmethod
    def of(cls, array: Any, rate: int) -> "Sound":
        """From integer or float samples. Of two axes, the shorter holds the channels."""
        samples = np.asarray(array)
        if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
            raise BadSound("samples must be numbers, in one dimension or in two.")
        if not samples.size:
            raise BadSound("it holds no samples.")
        if samples.dtype.kind in "iu":
            samples = _from_integers(samples)
        frames = samples.reshape(len(samples), -1).astype(np.float32, copy=False)
        return next(_mono([(frames.T if len(frames) < frames.shape[1] else frames, int(rate))]))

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


def read_sound(source: Path | bytes) -> Sound:
    """Decode a file, at its own rate."""
    blocks = list(stream_sound(source))
    return Sound(np.concatenate([block.samples for block in blocks]), blocks[0].rate)


def stream_sound(source: Path | bytes, longest: float = inf) -> Iterator[Sound]:
    """The same in blocks, at least one. The content decides the format, never the name."""
    try:
        with _open(source) as file:
            seconds = 0.0
            for block in _mono(_decode(file, longest)):
                seconds += block.seconds
                _check_length(seconds, longest)
                yield block
        if not seconds:
            raise BadSound("it holds no samples.")
    except BadSound as error:
        if isinstance(source, bytes):
            raise
        raise type(error)(error.cause, source) from None


def _open(source: Path | bytes) -> BinaryIO:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    try:
        if not Path(source).is_file():
            raise BadSound("there is no such file.")
        return Path(source).open("rb", buffering=0)
    except OSError as error:
        raise BadSound(f"it cannot be opened ({error.strerror}).") from None


def _decode(file: BinaryIO, longest: float) -> Blocks:
    # Decoders guess from a file's name where they see one, so they get a nameless handle.
    handle: Any = file if isinstance(file, io.BytesIO) else file.fileno()
    head = file.read(12)
    file.seek(0)
    if not head:
        raise BadSound("the file is empty.")
    if head[:4] in (b"RIFF", b"RF64", b"FORM", b"fLaC"):
        try:
            plain = soundfile.SoundFile(handle, closefd=False)
        except soundfile.LibsndfileError:
            pass  # FFmpeg knows more of the codecs that these containers can hold.
        else:
            with plain:
                _check_chunk(plain.extra_info)
                # A piped file states no length, and that of MP3 inside WAV is only a guess.
                if 0 < plain.frames < 2**62 and not plain.subtype.startswith("MPEG"):
                    yield from _libsndfile(plain, longest)
                    return
    if head[:4] == b"OggS":
        _check_last_page(file)
    file.seek(0)
    known = head[:4] in (b"fLaC", b"OggS", b"\x1aE\xdf\xa3") or head[8:] == b"WAVE"
    nameless = io.FileIO(handle, closefd=False) if isinstance(handle, int) else file
    yield from _ffmpeg(nameless, known or head[4:8] == b"ftyp", longest)


def _libsndfile(file: soundfile.SoundFile, longest: float) -> Blocks:
    rate, step = file.samplerate, BLOCK_SAMPLES // file.channels
    _check_length(file.frames / rate, longest)
    try:
        for position in range(0, file.frames, step):
            wanted = min(step, file.frames - position)
            block = file.read(wanted, dtype="float32", always_2d=True)
            if len(block) < wanted:
                raise BadSound(CUT_OFF)
            yield block, rate
    except soundfile.LibsndfileError:
        raise BadSound(CUT_OFF) from None


def _ffmpeg(file: Any, looks_like_audio: bool, longest: float) -> Blocks:
    import av

    allowed = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}
    try:
        container = av.open(file, "r", container_options=allowed, metadata_errors="ignore")
    except (av.FFmpegError, OSError):
        other = "it is not audio in a known format, such as WAV, FLAC, MP3, M4A, Ogg or WebM."
        raise BadSound(CUT_OFF if looks_like_audio else other) from None
    with container:
        stream: Any = container.streams.best("audio")
        if stream is None:
            raise BadSound("the file has no sound track.")
        if stream.codec_context is None:
            raise BadSound("its sound is in an unknown codec. Export it as WAV or FLAC.")
        stated = _stated_seconds(container, stream)
        _check_length(stated, longest)
        rate, layout = 0, None
        try:
            # Files that were joined end to end can change their form on the way.
            for form, frames in itertools.groupby(
                _frames(container, stream, stated), lambda f: (f.rate, f.layout.name, f.format.name)
            ):
                rate, layout = rate or form[0], layout or av.AudioLayout(form[1])
                channels = layout.nb_channels
                convert = av.AudioResampler("flt", layout, rate, BLOCK_SAMPLES // channels)
                for frame in itertools.chain(frames, [None]):
                    for block in convert.resample(frame):
                        yield block.to_ndarray().reshape(-1, channels), rate
        except (av.FFmpegError, OSError, ValueError):
            raise BadSound(CUT_OFF) from None


def _frames(container: Any, stream: Any, stated_seconds: float) -> Iterator[Any]:
    import av

    faults, reached = 0, 0.0
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            faults += 1
            if faults > 3:  # a stray tag spoils a packet or two of a file that plays well
                raise
            continue
        for frame in frames:
            reached = max(reached, frame.time or 0) + frame.samples / frame.rate
            frame.pts = None
            yield frame
    if reached < stated_seconds - 0.25:
        raise BadSound(CUT_OFF)


def _stated_seconds(container: Any, stream: Any) -> float:
    """The length in the header, or 0 where FFmpeg would only guess it from the bit rate."""
    kind = container.format.name.split(",")[0]
    if kind == "matroska" and len(container.streams) == 1:
        return (container.duration or 0) / 1e6
    # An MP3 starts late only if it has an encoder's header, which also counts its frames.
    if kind in ("mov", "flac", "ogg") or (kind == "mp3" and stream.start_time):
        return float((stream.duration or 0) * stream.time_base)
    return 0


def _check_chunk(log: str) -> None:
    """libsndfile shortens a chunk that runs past the file's end, and says so only in its log."""
    if found := re.search(r"(?:data|SSND|Riff size) : (\d+) \(should be (\d+)\)", log):
        stated, held = map(int, found.groups())
        if held + 64 < stated < 0x7F000000:  # writers to a pipe state about 2 or 4 GB
            raise BadSound(CUT_OFF)


def _check_last_page(file: BinaryIO) -> None:
    """Ogg states no length, but each page of at most 64 kB states its own."""
    file.seek(max(file.seek(0, io.SEEK_END) - 2**16, 0))
    tail = file.read()
    page = tail[tail.rfind(b"OggS\0") :]
    if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
        raise BadSound(CUT_OFF)


def _check_length(seconds: float, longest: float) -> None:
    if seconds > longest:
        raise TooLong(f"it lasts longer than the limit of {longest:g} s. Send it in parts.")


def _from_integers(samples: np.ndarray) -> np.ndarray:
    bits = 8 * samples.dtype.itemsize
    if samples.dtype.kind == "u":
        return samples / 2.0 ** (bits - 1) - 1
    # Lists and casts put narrow samples into wide types.
    peak = max(int(samples.max()), -int(samples.min()))
    bits = next(width for width in (16, 32, bits) if peak <= 2 ** (width - 1)) if bits > 8 else 8
    return samples.astype(np.float32) / 2 ** (bits - 1)


def _mono(blocks: Iterable[tuple[np.ndarray, int]]) -> Iterator[Sound]:
    """Average the channels, leaving out silent ones and righting inverted ones."""
    products: Any = 0.0
    for block, rate in blocks:
        if not LOWEST_HZ <= rate <= HIGHEST_HZ:
            raise BadSound(f"its sample rate is {rate} Hz, not {LOWEST_HZ} to {HIGHEST_HZ}.")
        if not len(block):
            continue
        if not -1e12 < block.min() <= block.max() < 1e12:
            raise BadSound("some samples are NaN or infinite. Export it again.")
        if block.shape[1] == 1:
            yield Sound(np.ascontiguousarray(block[:, 0]), rate)
            continue
        # Summed over all blocks so far, so that the mix does not jump from one to the next.
        products = products + (block.T @ block).astype(float)
        energy = np.diag(products)
        loudest = energy.argmax()
        weights = np.where(products[loudest] < -0.5 * np.sqrt(energy * energy[loudest]), -1, 1)
        weights *= energy >= 1e-6 * energy[loudest]
        heard = np.flatnonzero(weights)
        yield Sound(block @ (weights * weights[heard[0]] / len(heard)).astype(np.float32), rate)
