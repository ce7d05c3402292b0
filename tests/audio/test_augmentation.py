import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affetto.audio import Sound, augmentation, conditions
from affetto.data.augment import Augmentation, alter
from affetto.data.dataset import PendingClip

RATE = 16_000


def tone(hertz, seconds=1.0, rate=RATE):
    return (0.1 * np.sin(2 * np.pi * hertz * np.arange(seconds * rate) / rate)).astype(np.float32)


def strongest(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


@pytest.mark.parametrize("name", augmentation.EFFECTS)
@given(
    seconds=st.floats(0.1, 0.5),
    rate=st.sampled_from([8_000, 44_100]),
    gain=st.sampled_from([0, 1, 10]),
)
def test_a_copy_is_finite_about_as_long_and_the_same_every_time(name, seconds, rate, gain):
    settings = Augmentation(clips="c", copies=[[name]], rate=rate)
    job = PendingClip(Sound(gain * tone(500, seconds), RATE), "tone"), ("abc", [0])
    (copy,) = alter(settings, job)
    assert np.isfinite(copy).all()
    pauses = 0.9 if name == "halting" else 0
    assert 0.8 * seconds < len(copy) / rate < 1.2 * seconds + 0.2 + pauses
    np.testing.assert_array_equal(copy, alter(settings, job)[0])


@given(st.integers(0, 99))
def test_pitch_moves_by_a_semitone_or_two_at_the_same_pace(seed):
    shifted = augmentation.pitch(tone(400), RATE, np.random.default_rng(seed))
    assert len(shifted) == RATE
    assert 0.9 < abs(12 * np.log2(strongest(shifted) / 400)) < 2.2


def test_the_noise_of_the_test_is_10_db_down():
    added = conditions.noise(Sound(tone(400), RATE)).samples - tone(400)
    assert 20 * np.log10(tone(400).std() / added.std()) == pytest.approx(10, abs=0.01)


def test_the_telephone_keeps_its_band_alone():
    def passed(hertz):
        return conditions.telephone(Sound(tone(hertz), RATE)).samples.std() / tone(hertz).std()

    assert passed(1000) > 0.9
    assert max(passed(100), passed(6000)) < 0.1


def test_the_room_echoes_a_click_about_as_strongly_as_it_sounded():
    click = np.zeros(RATE, np.float32)
    click[0] = 0.5
    heard = conditions.room(Sound(click, RATE)).samples
    assert 0.8 < np.square(heard[1:]).sum() / heard[0] ** 2 < 2
