import numpy as np
import pytest
import soundfile
from recordings import ANGRY, RATE, SAD, clip, noise, silence, speech

import affetto
from affetto.audio import read_sound
from affetto.errors import UserError


@pytest.fixture(scope="module")
def recognizer(trained):
    return affetto.load(trained.bundle("whisper"))


def chances(answer):
    return np.array(list(answer.probabilities.values()))


@pytest.mark.parametrize("name", ["whisper", "compare-svm", "cnn"])
def test_every_kind_of_model_answers_a_clip_as_its_bundle_does(trained, corpora, name):
    recognizer, path = affetto.load(trained.bundle(name)), clip(corpora, ANGRY)
    bundle = recognizer.bundle
    expected = bundle.fitted.probabilities(
        bundle.fitted.outputs(bundle.features([read_sound(path)]))
    )[0]
    prediction = recognizer.predict(path)
    assert np.array_equal(chances(prediction), expected)
    assert prediction.emotion == bundle.classes[expected.argmax()]
    assert prediction.emotion in prediction.likely


def test_a_file_its_bytes_and_its_arrays_get_one_answer(recognizer, corpora):
    path = clip(corpora, SAD)
    integers, rate = soundfile.read(path, dtype="int16")
    expected = recognizer.predict(str(path))
    assert recognizer.predict(path.read_bytes()) == expected
    for array in (integers, integers / 2**15, np.stack([integers, -integers])):
        assert recognizer.predict(array, sample_rate=rate) == expected


def test_gain_and_idle_ends_leave_the_answer(recognizer, corpora):
    samples = speech(corpora, SAD)
    expected = chances(recognizer.predict(samples, RATE))
    for changed in (
        samples / 10,
        np.concatenate([silence(5), samples, silence(5)]),
        np.concatenate([noise(5), samples, noise(5)]),
    ):
        assert chances(recognizer.predict(changed, RATE)) == pytest.approx(expected, abs=0.05)


def test_an_overwritten_file_gets_a_new_answer(recognizer, corpora, tmp_path):
    soundfile.write(tmp_path / "a.wav", speech(corpora, ANGRY), RATE)
    assert recognizer.predict(tmp_path / "a.wav").emotion
    soundfile.write(tmp_path / "a.wav", noise(3), RATE)
    nothing = {"emotion": None, "probabilities": {}, "likely": [], "unfamiliar": None}
    assert recognizer.predict(tmp_path / "a.wav").to_dict() == nothing


def test_a_long_recording_is_answered_from_all_of_its_speech(recognizer, corpora):
    parts = [speech(corpora, SAD), silence(31), *[speech(corpora, ANGRY)] * 4]
    prediction = recognizer.predict(np.concatenate(parts), RATE, timeline=True)
    first, *rest = prediction.segments
    assert len(rest) == 4 and first.end < 4 and rest[0].start > 35
    nearer, further = (np.abs(chances(prediction) - chances(s)).sum() for s in (rest[0], first))
    assert 0 < nearer < further
    without = recognizer.predict(np.concatenate(parts), RATE)
    assert (without.probabilities, without.segments) == (prediction.probabilities, None)


def test_adapting_changes_the_answer_and_not_the_first_recognizer(recognizer, corpora):
    path = clip(corpora, ANGRY)
    before = recognizer.predict(path)
    own = [clip(corpora, f"03-01-0{e}-01-0{s}-02-01") for e in range(1, 9) for s in (1, 2)]
    assert recognizer.adapted(own).predict(path).probabilities != before.probabilities
    assert recognizer.predict(path) == before
    with pytest.raises(UserError, match="no speech"):
        recognizer.adapted([silence(2)], RATE)


@pytest.mark.parametrize(
    ("samples", "rate", "cause"),
    [
        (noise(0.05), RATE, "too short, at 50 ms"),
        (noise(0), RATE, "no samples"),
        (noise(1) * np.nan, RATE, "NaN"),
        (noise(1), None, "sample_rate"),
        (noise(1), 16, "16 Hz"),
        (["a"], RATE, "numbers"),
    ],
)
def test_a_bad_array_gets_its_cause(recognizer, samples, rate, cause):
    with pytest.raises(UserError, match=cause):
        recognizer.predict(samples, rate)
