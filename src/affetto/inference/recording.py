"""From a source to what a model hears: one whole clip, or the utterances of each speaker."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from math import inf
from os import PathLike, fsdecode
from pathlib import Path
from threading import Lock

import numpy as np

from affetto.audio import BadSound, Sound, TooLong
from affetto.audio.channels import busiest, channel_name, channel_of, cut_channels, find_voices
from affetto.audio.decoding.base import BLOCK_SAMPLES, Blocks
from affetto.audio.segmentation import (
    LONGEST,
    WINDOW_SECONDS,
    Segmenter,
    Utterance,
    cut_clip,
    cut_stream,
)
from affetto.audio.sound import Mixer, as_frames, as_rate, stream_channels
from affetto.audio.vad import FRAME_SECONDS, detect_speech
from affetto.errors import UserError
from affetto.inference.prediction import PEAK_SECONDS
from affetto.inference.turns import BadTurns, Turn, Turns, read_turns

SHORTEST_SECONDS = 0.25
CHANNELS = ("auto", "mix", "split")
UNNAMED = "unknown"

Source = str | PathLike[str] | bytes | Sound | np.ndarray


class Recording:
    """A source as it passes by in blocks. Only a short one is held.

    `seconds` and `peaks` are complete once all of the utterances have been taken.
    """

    def __init__(
        self,
        source: Source,
        rate: int | None,
        longest: float = inf,
        turns: Turns | None = None,
        channels: str = "mix",
    ) -> None:
        if channels not in CHANNELS:
            raise UserError(f"`channels` is auto, mix or split, not {channels!r}.")
        path = Path(fsdecode(source)) if isinstance(source, str | PathLike) else None
        self._turns = None if turns is None else read_turns(turns, path)
        self.seconds = 0.0
        self.peaks: list[np.ndarray] = []
        self._mixer = Mixer()
        # Not a `cached_property`, whose lock in Python 3.11 would let one thread cut at a time.
        self._pieces: tuple[Utterance | None, Iterable[Utterance]] | None = None
        rest = _blocks(source, rate, longest)
        first, short = _beginning(rest, path)
        self._blocks = chain(_drained(first), rest)
        self._voices = {}
        if channels != "mix" and first[0][0].shape[1] > 1:
            self._voices = find_voices(
                lambda: iter(first) if short else _blocks(source, rate, longest),
                every=channels == "split",
            )
        self.speakers = list(map(channel_name, self._voices))  # none: it is heard as one voice
        if self._turns is not None:
            self._turns_on = self._with_channels(self._turns)
            self.speakers = list(dict.fromkeys(str(turn.speaker) for turn, _ in self._turns_on))
        self.clip: Sound | None = None  # all of it, if it is short and of one voice
        if short and not self.speakers:
            sounds = [self._mix(*block) for block in self._blocks]
            self.clip = _Clip(np.concatenate([sound.samples for sound in sounds]), sounds[0].rate)

    def _cut(self) -> tuple[Utterance | None, Iterable[Utterance]]:
        if self.clip:
            return cut_clip(self.clip)
        if self._turns is not None:
            return None, self._cut_turns()
        if self._voices:
            pieces = cut_channels(self._measured(), self._voices)
            return None, (replace(piece, speaker=channel_name(c)) for c, piece in pieces)
        return None, cut_stream(self._mix(*block) for block in self._blocks)

    @property
    def whole(self) -> Utterance | None:
        """The one piece in which a clip is heard, if there is such."""
        self._pieces = self._pieces or self._cut()
        return self._pieces[0]

    @property
    def utterances(self) -> Iterable[Utterance]:
        """They pass by once. Those of one speaker are in order."""
        self._pieces = self._pieces or self._cut()
        return self._pieces[1]

    def _mix(self, frames: np.ndarray, rate: int) -> Sound:
        block = Sound(self._mixer.mix(frames), rate)
        self.seconds += block.seconds
        steps = np.arange(0, len(block.samples), round(PEAK_SECONDS * rate))
        self.peaks.append(np.maximum.reduceat(np.abs(block.samples), steps))
        return block

    def _measured(self) -> Blocks:
        for block in self._blocks:
            self._mix(*block)
            yield block

    def _with_channels(self, turns: list[Turn]) -> list[tuple[Turn, int | None]]:
        """Where channels differ, each speaker is heard on theirs, which names a nameless one."""
        homes = {
            name: busiest(self._voices, (turn[:2] for turn in turns if turn.speaker == name))
            for name in {turn.speaker for turn in turns}
        }
        placed: list[tuple[Turn, int | None]] = []
        for turn in turns:
            channel = homes[turn.speaker] if turn.speaker else busiest(self._voices, [turn[:2]])
            name = UNNAMED if channel is None else channel_name(channel)
            placed.append((turn._replace(speaker=turn.speaker or name), channel))
        return placed

    def _cut_turns(self) -> Iterator[Utterance]:
        ahead, position = deque(self._turns_on), 0
        going: list[_TurnCutter] = []
        for frames, rate in self._blocks:
            mix, end = self._mix(frames, rate).samples, position + len(frames)
            waiting, going = deque(going), []
            while waiting or (ahead and ahead[0][0].start * rate < end):
                cutter = waiting.popleft() if waiting else _TurnCutter(*ahead.popleft(), rate)
                samples = mix if cutter.channel is None else channel_of(frames, cutter.channel)
                part = slice(max(cutter.first - position, 0), cutter.last - position)
                yield from cutter.push(samples[part])
                if cutter.last > end:
                    going.append(cutter)
                else:
                    yield from cutter.close()
            position = end
        for cutter in going:
            yield from cutter.close()
        if ahead and len(ahead) == len(self._turns_on):
            raise BadTurns(
                f"the first starts at {ahead[0][0].start:g} s, and the recording ends at "
                f"{self.seconds:.1f} s. Give its own turns, in seconds."
            )


class _Clip(Sound):
    """It is resampled once for the VAD and the encoder, even if they ask at the same time."""

    def __init__(self, samples: np.ndarray, rate: int) -> None:
        super().__init__(samples, rate)
        self._lock = Lock()
        self._versions: dict[int, Sound] = {}

    def at(self, rate: int) -> Sound:
        with self._lock:
            if rate not in self._versions:
                self._versions[rate] = Sound(self.samples, self.rate).at(rate)
            return self._versions[rate]

    def __reduce__(self) -> tuple[type, tuple[np.ndarray, int]]:
        return Sound, (self.samples, self.rate)


class _TurnCutter:
    """A turn with speech in it is one utterance, unless it is too long and is cut as a stream."""

    def __init__(self, turn: Turn, channel: int | None, rate: int) -> None:
        self.turn, self.channel, self.rate = turn, channel, rate
        self.first, self.last = (round(min(time, 1e9) * rate) for time in turn[:2])
        long = turn.end - turn.start > LONGEST * FRAME_SECONDS
        self._segmenter = Segmenter(rate) if long else None
        self._held: list[np.ndarray] = []

    def push(self, samples: np.ndarray) -> list[Utterance]:
        if self._segmenter:
            return self._placed(self._segmenter.push(samples))
        self._held.append(samples)
        return []

    def close(self) -> list[Utterance]:
        if self._segmenter:
            return self._placed(self._segmenter.close())
        sound = Sound(np.concatenate(self._held), self.rate)
        spoken = sound.seconds >= SHORTEST_SECONDS and detect_speech(sound)[0].any()
        return self._placed([Utterance(0, sound)] if spoken else [])

    def _placed(self, pieces: list[Utterance]) -> list[Utterance]:
        return [Utterance(self.turn.start + p.start, p.sound, self.turn.speaker) for p in pieces]


def pieces_of(sources: Iterable[Source], rate: int | None, longest: float) -> Iterator[Utterance]:
    if not isinstance(sources, Iterable):
        raise UserError(f"Give the recordings as a list, not as {type(sources).__name__}.")
    seconds, given, heard = 0.0, False, False
    for source in sources:
        recording = Recording(source, rate, longest)
        for piece in [recording.whole] if recording.whole else recording.utterances:
            heard = True
            yield piece
        seconds, given = seconds + recording.seconds, True
        if seconds > longest:
            raise TooLong(f"they last longer in all than the limit of {longest:g} s. Send fewer.")
    if given and not heard:
        raise UserError("The recordings to adapt to hold no speech. Give the speaker's clips.")


def _beginning(blocks: Blocks, path: Path | None) -> tuple[deque[tuple[np.ndarray, int]], bool]:
    """The first blocks, and whether they are all of a short recording."""
    first: deque[tuple[np.ndarray, int]] = deque()
    seconds = 0.0
    for frames, rate in blocks:
        first.append((frames, rate))
        if (seconds := seconds + len(frames) / rate) > WINDOW_SECONDS:
            return first, False
    if seconds >= SHORTEST_SECONDS:
        return first, True
    cause = (
        f"it is too short, at {1000 * seconds:.0f} ms. "
        f"An answer needs {1000 * SHORTEST_SECONDS:.0f} ms or more."
    )
    raise BadSound(cause, path) if path else BadSound(cause)


def _drained(blocks: deque[tuple[np.ndarray, int]]) -> Blocks:
    while blocks:
        yield blocks.popleft()


def _blocks(source: Source, rate: int | None, longest: float) -> Blocks:
    if isinstance(source, str | PathLike):
        return stream_channels(Path(fsdecode(source)), longest)
    if isinstance(source, bytes | bytearray):
        return stream_channels(bytes(source), longest)
    if isinstance(source, Sound):
        return _blocks(source.samples, source.rate, longest)
    if isinstance(source, tuple | list) and any(isinstance(x, str | PathLike) for x in source[:1]):
        raise UserError("`predict` takes one recording. Give a list of files to `predict_many`.")
    if isinstance(source, tuple | list) and {*map(np.isscalar, source[:2])} == {True, False}:
        raise UserError(
            "Give the samples and their rate apart, as in `predict(samples, sample_rate=16000)`."
        )
    if not isinstance(source, Sequence) and not hasattr(source, "__array__"):
        raise UserError(
            f"A recording is a path, a file's bytes or an array, not {type(source).__name__}."
        )
    if rate is None:
        raise UserError("An array does not tell its rate. Give it, as in `sample_rate=16000`.")
    frames, hertz = as_frames(source), as_rate(rate)
    step = BLOCK_SAMPLES // frames.shape[1]
    return ((frames[start : start + step], hertz) for start in range(0, len(frames), step))
