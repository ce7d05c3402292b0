import io
import tracemalloc

import numpy as np
import pytest
import soundfile
from made_recognizers import LOUD, QUIET, by_level, call
from recordings import RATE

from affetto.audio import BadSound, Sound
from affetto.audio.decoding.pipe import read_pipe
from affetto.errors import UserError

FRAMES, TURNS = call([QUIET, LOUD, QUIET])
TALK = FRAMES.sum(axis=1)


def pushed(stream, samples, block):
    starts = range(0, len(samples), block)
    return [(s, stream.seconds) for at in starts for s in stream.push(samples[at : at + block])]


@pytest.mark.parametrize(("rate", "block"), [(RATE, 333), (44_100, 4410), (8000, 10**6)])
def test_a_stream_gives_the_files_timeline_whatever_its_blocks(rate, block):
    recognizer, samples = by_level(), Sound(TALK, RATE).at(rate).samples
    stream = recognizer.stream(rate)
    heard = [segment for segment, _ in pushed(stream, samples, block)] + stream.close()
    assert [segment.emotion for segment in heard] == ["neutral", "anger", "neutral"]
    assert heard == recognizer.predict(samples, rate, timeline=True).segments


def test_an_utterance_comes_soon_after_its_last_word():
    heard = pushed(by_level().stream(RATE), np.pad(TALK, (0, RATE)), RATE // 50)
    assert all(0 < at - turn[1] < 0.7 for (_, at), turn in zip(heard, TURNS, strict=True))


def test_talk_with_no_pause_does_not_wait_for_its_end():
    talk = call([QUIET] * 10, pause=0)[0].sum(axis=1)
    heard = pushed(by_level().stream(RATE), talk, RATE // 10)
    assert len(heard) >= len(talk) / RATE // 8 > 1
    assert all(
        at - segment.end < 0.6 and segment.end - segment.start < 8.01 for segment, at in heard
    )


def test_a_stream_keeps_nothing_of_what_has_passed():
    stream, held = by_level().stream(RATE), []
    tracemalloc.start()
    for _ in range(5):
        assert stream.push(TALK)
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[-1] - held[1] < TALK.nbytes / 2


def test_integers_keep_their_scale_in_a_quiet_block_and_nan_is_refused():
    stream = by_level().stream(RATE)
    heard = pushed(stream, (FRAMES * 2**31).astype(np.int32), 800)
    assert [segment.emotion for segment, _ in heard] == ["neutral", "anger"]
    assert stream.push([]) == []
    with pytest.raises(BadSound, match="NaN"):
        stream.push([np.nan])
    assert len(stream.close()) == 1 and stream.close() == []
    with pytest.raises(UserError, match="closed"):
        stream.push(TALK)


class Trickle(io.BytesIO):
    def read1(self, _):
        return super().read1(1001)


@pytest.mark.parametrize("stated", [0, 0x7FFFF000, 0xFFFFFFFF])
@pytest.mark.parametrize(
    ("form", "subtype"), [("WAV", "PCM_16"), ("WAVEX", "PCM_24"), ("WAV", "FLOAT"), ("WAV", "ULAW")]
)
def test_a_piped_wav_is_read_whatever_length_it_states(form, subtype, stated):
    soundfile.write(file := io.BytesIO(), FRAMES[RATE:][:3000], RATE, subtype, format=form)
    head, _, rest = file.getvalue().partition(b"data")
    blocks = read_pipe(Trickle(head + b"data" + stated.to_bytes(4, "little") + rest[4:]))
    expected = soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0]
    assert np.array_equal(np.concatenate([frames for frames, _ in blocks]), expected)


@pytest.mark.parametrize(
    ("content", "rate", "cause"),
    [
        (b"", RATE, "nothing came"),
        (bytes(99), None, "--rate"),
        (b"fLaC" + bytes(99), RATE, "not WAV"),
        (b"RIFF\0\0\0\0WAVEfmt ", None, "cut off"),
        (bytes(99), 16, "16 Hz"),
    ],
)
def test_a_pipe_that_cannot_be_followed_gets_its_cause(content, rate, cause):
    with pytest.raises(BadSound, match=cause):
        list(read_pipe(io.BytesIO(content), rate))
