from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import ANGRY, RATE, SAD, noise, silence, speech

from affetto.audio import Sound
from affetto.audio.preprocessing import speech_span
from affetto.audio.segmentation import cut_clip, cut_stream

TIME = np.arange(2 * RATE) / RATE
SHAPES = {
    "sine": lambda hz: np.sin(2 * np.pi * hz * TIME),
    "buzz": lambda hz: (hz * TIME) % 1 - 0.5,
    "fading": lambda hz: np.sin(2 * np.pi * hz * TIME) * np.hanning(len(TIME)),
    "beating": lambda hz: np.sin(2 * np.pi * hz * TIME) + np.sin(2.18 * np.pi * hz * TIME),
    "sweep": lambda hz: np.sin(2 * np.pi * (100 + hz * TIME / 4) * TIME),
}
SCREAMS = [
    "03-01-06-02-01-01-06",
    "03-01-03-02-02-02-06",
    "03-01-06-02-02-02-06",
    "03-01-03-02-01-01-06",
]


def heard(samples):
    whole, utterances = cut_clip(Sound.of(samples, RATE))
    return whole, list(utterances)


def streamed(samples, block):
    blocks = (Sound(samples[at : at + block], RATE) for at in range(0, len(samples), block))
    return [(piece.start, piece.end) for piece in cut_stream(blocks)]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_tone_is_not_speech(shape):
    for hz in (50, 103, 150, 200, 235, 440, 1000, 3000):
        assert heard(SHAPES[shape](hz)) == (None, []), hz
        assert heard(np.pad(SHAPES[shape](hz), RATE)) == (None, []), hz


@given(st.floats(0, 1.5), st.integers(-90, 0), st.integers(0, 99))
def test_steady_noise_of_any_colour_and_level_is_not_speech(slope, db, seed):
    spectrum = np.fft.rfft(noise(3, 1, seed))
    coloured = np.fft.irfft(spectrum / np.arange(20, len(spectrum) + 20) ** slope)
    assert heard(coloured / np.abs(coloured).max() * 10 ** (db / 20)) == (None, [])


@pytest.mark.parametrize("offset", [0, 0.3])
def test_silence_is_not_speech(offset):
    assert heard(silence(3) + offset) == (None, [])
    assert streamed(silence(70) + offset, RATE) == []


@pytest.mark.parametrize("name", [ANGRY, SAD, *SCREAMS])
@pytest.mark.parametrize("gain", [1, 0.001])
def test_a_real_clip_goes_to_the_model_whole_even_if_screamed_or_faint(corpora, name, gain):
    samples = speech(corpora, name) * gain
    assert np.array_equal(heard(samples)[0].sound.samples, samples)


@pytest.mark.parametrize("name", [ANGRY, SAD])
def test_long_noisy_ends_are_dropped_and_the_speech_is_not(corpora, name):
    samples = speech(corpora, name)
    span = speech_span(samples, RATE)
    whole, _ = heard(np.concatenate([noise(5), samples, noise(5)]))
    assert 5 <= whole.start <= 5 + span.start / RATE + 0.05
    assert 5 + span.stop / RATE - 0.1 <= whole.end <= 5 + len(samples) / RATE


@settings(max_examples=6)
@given(st.floats(25, 30), st.integers(5_000, 2_000_000))
def test_an_utterance_is_found_once_wherever_windows_and_blocks_end(corpora, lead, block):
    samples = speech(corpora, ANGRY)
    (alone,) = heard(samples)[1]
    (found,) = streamed(np.concatenate([silence(lead), samples, silence(4)]), block)
    assert found == pytest.approx((lead + alone.start, lead + alone.end), abs=0.25)


def test_unbroken_talk_is_parted_and_none_of_it_is_lost(corpora):
    samples = speech(corpora, ANGRY)
    talk = np.tile(samples[speech_span(samples, RATE)], 35)
    spans = streamed(talk, 100_000)
    assert max(end - start for start, end in spans) <= 8.01
    assert all(after[0] >= before[1] - 1e-6 for before, after in pairwise(spans))
    assert sum(end - start for start, end in spans) > 0.97 * len(talk) / RATE
