"""Live audio: samples go in as they come, and each utterance comes out as it ends."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from affetto.audio.channels import channel_name
from affetto.audio.decoding.base import Blocks
from affetto.audio.segmentation import Segmenter, Utterance
from affetto.audio.sound import Mixer, as_frames, as_rate
from affetto.errors import UserError
from affetto.inference.prediction import Segment


class Stream:
    """One source of live audio, from `Recognizer.stream`. It holds at most one utterance.

    `push` and `close` answer at once. A server can take their two steps apart: `cut` and
    `cut_last` are cheap, and must be called in order, one call at a time. `classify` runs the
    model, keeps no state, and may be called from any thread.
    """

    def __init__(self, classify: Callable[[Utterance], Segment], sample_rate: int) -> None:
        self.classify = classify
        self.sample_rate = as_rate(sample_rate)
        self.seconds = 0.0  # pushed so far
        self._mixer, self._segmenter = Mixer(), Segmenter(self.sample_rate)
        self._closed = False

    def push(self, samples: Any) -> list[Segment]:
        """The answers for the utterances that have ended, timed from the stream's start.

        Args:
            samples: Any number of floats or integers: mono, or frames by channels.
        """
        return list(map(self.classify, self.cut(samples)))

    def close(self) -> list[Segment]:
        """The answer for an utterance that was still going on."""
        return list(map(self.classify, self.cut_last()))

    def cut(self, samples: Any) -> list[Utterance]:
        if self._closed:
            raise UserError("This stream is closed. Open another with `recognizer.stream(rate)`.")
        frames = as_frames(samples, block=True)
        self.seconds += len(frames) / self.sample_rate
        return self._segmenter.push(self._mixer.mix(frames))

    def cut_last(self) -> list[Utterance]:
        was_closed, self._closed = self._closed, True
        return [] if was_closed else self._segmenter.close()


def follow(open_stream: Callable[[int], Stream], blocks: Blocks, split: bool) -> Iterator[Segment]:
    """Each utterance of the blocks as it ends: of their mix, or of each channel by its name."""
    streams: dict[int | None, Stream] = {}

    def named(channel: int | None, segments: list[Segment]) -> list[Segment]:
        speaker = None if channel is None else channel_name(channel)
        return [replace(segment, speaker=speaker) for segment in segments]

    for frames, rate in blocks:
        channels = range(frames.shape[1]) if split and frames.shape[1] > 1 else [None]
        streams = streams or {channel: open_stream(rate) for channel in channels}
        for channel, stream in streams.items():
            yield from named(
                channel, stream.push(frames if channel is None else frames[:, channel])
            )
    for channel, stream in streams.items():
        yield from named(channel, stream.close())
