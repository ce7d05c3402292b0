"""Cutting a recording into the pieces of speech that a model hears."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import soxr

from affetto.audio import vad
from affetto.audio.sound import Sound
from affetto.audio.vad import FRAME, FRAME_SECONDS, RATE, detect_speech, runs

WINDOW_SECONDS = 30  # the most that is held, and that a model hears, at once


def _count(seconds: float) -> int:
    return round(seconds / FRAME_SECONDS)


PAUSE, LONG_PAUSE = _count(0.5), _count(1.2)
MARGIN, LONGEST = _count(0.2), _count(8)
# In long talk an ever shorter pause will do, so that a cut seldom has to fall within a word.
LONG_TALK, SHORTEST_PAUSE = (_count(5), _count(7.5)), 2
LOOK_BACK = _count(0.4)  # for the quietest moment, where there is no pause at all
USUAL_LEAD = _count(2)  # a clip of a corpus has less than this before and after its speech
FLOOR_DB = 4


@dataclass(frozen=True)
class Utterance:
    start: float  # seconds into the recording
    sound: Sound
    speaker: str | None = None

    @property
    def end(self) -> float:
        return self.start + self.sound.seconds


class Segmenter:
    """Cuts sound into utterances as it arrives, be it from a file or from a microphone.

    Each decision rests on the frames so far, so the size of the blocks does not matter. Whatever
    may be speech opens a stretch, a pause ends it, and `detect_speech` then judges it whole.

    Args:
        rate: Of the samples, in Hz.
        audible: For each frame, whether it may count as speech. By default all may.
    """

    def __init__(self, rate: int, audible: np.ndarray | None = None) -> None:
        self.rate, self._audible = rate, audible
        # The better filters hold back a tenth of a second, and the model hears none of this.
        self._resampler = soxr.ResampleStream(rate, RATE, 1, quality="LQ")
        self._detector = vad.StreamingDetector()
        # What is held, from the frame `_origin` on. All frames are counted from the stream's start.
        self._samples = self._resampled = np.empty(0, np.float32)
        self._probabilities = self._levels = np.empty(0, np.float32)
        self._origin = self._now = self._taken = 0
        self._first: int | None = None  # of the open stretch
        self._active_until = self._spoken_until = self._sure_frames = self._trusted_until = 0

    def push(self, samples: np.ndarray) -> list[Utterance]:
        """The utterances that have ended, given some more mono float32 samples."""
        step = WINDOW_SECONDS * self.rate
        blocks = (samples[start : start + step] for start in range(0, len(samples), step))
        return [utterance for block in blocks for utterance in self._advance(block)]

    def close(self) -> list[Utterance]:
        """Those that the end of the sound ends."""
        return [*self._advance(np.empty(0, np.float32), last=True), *self._cut(self._now)]

    def _advance(self, samples: np.ndarray, last: bool = False) -> Iterator[Utterance]:
        resampled = self._resampler.resample_chunk(np.ascontiguousarray(samples), last)
        probabilities, levels, loud = self._detector.push(resampled)
        audible = self._mask(self._now, len(levels))
        self._samples = np.concatenate([self._samples, samples])
        self._resampled = np.concatenate([self._resampled, resampled])
        self._probabilities = np.concatenate([self._probabilities, probabilities * audible])
        self._levels = np.concatenate([self._levels, levels])
        active = audible & (loud | (probabilities > vad.POSSIBLE))
        sure = loud | (probabilities > vad.SURE)
        for frame in zip(active.tolist(), sure.tolist(), strict=True):
            yield from self._step(*frame)
        self._forget(max(self._now - MARGIN, self._origin) if self._first is None else self._first)

    def _step(self, active: bool, sure: bool) -> list[Utterance]:
        self._now += 1
        self._sure_frames = self._sure_frames + sure if active else 0
        if active:
            self._active_until = self._now
            if self._sure_frames >= vad.FEWEST_SURE_FRAMES:
                self._spoken_until = self._now
            if self._first is None:
                self._first = max(self._now - 1 - MARGIN, self._taken)
        if self._first is None:
            return []
        if (length := self._now - self._first) >= LONGEST:
            recent = self._levels[self._now - self._origin - LOOK_BACK :][:LOOK_BACK]
            cut = self._now - LOOK_BACK + int(recent.argmin())
            utterances, self._first = self._cut(cut), cut
            return utterances
        if active:
            return []
        # A click or a breath after speech does not keep its answer waiting.
        spoken = self._spoken_until > self._first
        pause = self._now - (self._spoken_until if spoken else self._active_until)
        enough = np.interp(length, LONG_TALK, (PAUSE, SHORTEST_PAUSE))
        return self._cut(self._now) if pause >= enough else []

    def _cut(self, last: int) -> list[Utterance]:
        first, self._first = self._first, None
        if first is None:
            return []
        start, end = first - self._origin, last - self._origin
        sound = Sound(self._resampled[start * FRAME : end * FRAME], RATE)
        probabilities = self._probabilities[start:end]
        # Until there has been speech, the stream's gain is that of its noise.
        streamed = probabilities if first < self._trusted_until else None
        speech = detect_speech(sound, streamed)[0][:-1] & self._mask(first, last - first)
        if vad.is_clear(probabilities * speech):
            self._trusted_until = last + _count(WINDOW_SECONDS)
        utterances = []
        for span in _spans(speech):
            since, until = (self._sample(first + frame) for frame in span)
            held = self._samples[since - self._sample(self._origin) :][: until - since]
            utterances.append(Utterance(since / self.rate, Sound(held.copy(), self.rate)))
            self._taken = first + span[1]
        return utterances

    def _forget(self, before: int) -> None:
        frames = before - self._origin
        self._samples = self._samples[self._sample(before) - self._sample(self._origin) :]
        self._resampled = self._resampled[frames * FRAME :]
        self._probabilities, self._levels = self._probabilities[frames:], self._levels[frames:]
        self._origin, self._taken = before, max(self._taken, before)

    def _mask(self, first: int, count: int) -> np.ndarray:
        if self._audible is None:
            return np.ones(count, bool)
        return self._audible.take(np.arange(first, first + count), mode="clip")

    def _sample(self, frame: int) -> int:
        return round(frame * FRAME_SECONDS * self.rate)


def cut_stream(blocks: Iterable[Sound]) -> Iterator[Utterance]:
    """The utterances of a recording of any length, whatever the size of its blocks."""
    segmenter = None
    for block in blocks:
        segmenter = segmenter or Segmenter(block.rate)
        yield from segmenter.push(block.samples)
    yield from segmenter.close() if segmenter else []


def cut_clip(sound: Sound) -> tuple[Utterance | None, Iterable[Utterance]]:
    """A short recording in one piece, as training hears a clip, and its utterances.

    There is no single piece where it has no speech, or where long pauses part its sentences.
    The utterances are those of a stream, and are cut only if they are asked for.
    """
    speech, levels = detect_speech(sound)
    if not (spans := _spans(speech)):
        return None, []

    def utterances() -> Iterator[Utterance]:
        # A faint word may be found only by hearing the clip at once.
        yield from list(cut_stream([sound])) or (_piece(sound, *span) for span in spans)

    pauses = [after[0] - before[1] + 2 * MARGIN for before, after in pairwise(spans)]
    if max(pauses, default=0) > LONG_PAUSE:
        return None, utterances()
    first = _background(levels[: spans[0][0] + MARGIN])
    last = len(levels) - _background(levels[spans[-1][1] - MARGIN :][::-1])
    return _piece(sound, first, last), utterances()


def _piece(sound: Sound, first: int, last: int) -> Utterance:
    start, end = (round(frame * FRAME_SECONDS * sound.rate) for frame in (first, last))
    if not start and end >= len(sound.samples):
        return Utterance(0.0, sound)
    return Utterance(start / sound.rate, Sound(sound.samples[start:end], sound.rate))


def _spans(speech: np.ndarray) -> list[tuple[int, int]]:
    joined: list[list[int]] = []
    for first, last in runs(speech):
        if joined and first - joined[-1][1] < PAUSE:
            joined[-1][1] = last
        else:
            joined.append([first, last])
    return [(max(first - MARGIN, 0), min(last + MARGIN, len(speech))) for first, last in joined]


def _background(lead: np.ndarray) -> int:
    """How many frames to drop from an unusually long lead to the speech, given their levels.

    A model trims by level alone, which fails where the room is nearly as loud as the voice.
    """
    if len(lead) <= USUAL_LEAD:
        return 0
    floor = np.median(lead[:-USUAL_LEAD])
    tolerance = FLOOR_DB + 2 * np.median(np.abs(lead[:-USUAL_LEAD] - floor))
    alike = runs(np.abs(lead - floor) < tolerance)
    end = max((last for first, last in alike if last - first > USUAL_LEAD // 2), default=0)
    # A sliver of noise before a quieter stretch would pass for the start of speech.
    sliver = 2 if end and lead[min(end + 1, len(lead) - 1)] < floor else 0
    return min(end + sliver, len(lead))
