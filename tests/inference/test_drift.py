import gc
import subprocess
import sys
import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_bundles import random_probe, recordings

from affetto.audio import BadSound
from affetto.audio.conditions import telephone
from affetto.errors import UserError
from affetto.inference.batch import each_readable
from affetto.inference.drift import Drift, Profile, drift, effective_speakers, profile
from affetto.inference.prediction import Answer
from affetto.serving.monitor import Monitor

ANSWER = Answer(emotion="anger", probabilities={"anger": 0.9, "neutral": 0.1})


def voices(seed, speakers, clips, channel=0.0):
    """Each voice has an offset, of about the size that real ones have."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(channel, 0.45, (speakers, 1, 200)) + rng.normal(size=(speakers, clips, 200))
    own = (Profile.of_utterance(row[None], ANSWER) for row in rows.reshape(-1, 200))
    return replace(sum(own, Profile()), speakers=speakers)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return random_probe(tmp_path_factory.mktemp("model"))


@pytest.fixture(scope="module")
def usual(model, tmp_path_factory):
    return profile(model, recordings(tmp_path_factory.mktemp("usual")), pattern="{speaker}_*")


def test_many_clips_of_one_new_voice_are_no_drift_but_as_large_a_shift_of_many_voices_is():
    reference = voices(0, 20, 10)
    one, many = (Drift.between(x, reference) for x in (voices(1, 1, 500), voices(2, 20, 10, 0.4)))
    assert one.shift > many.shift
    assert (one.drifted, many.drifted) == (False, True)


def test_an_unnamed_batch_is_judged_by_the_speakers_of_a_named_reference():
    batch, reference = replace(voices(2, 20, 10, 0.35), speakers=None), voices(0, 20, 10)
    assert Drift.between(batch, reference).drifted
    assert not Drift.between(batch, replace(reference, speakers=None)).drifted


def test_a_speaker_who_gives_nearly_all_recordings_counts_as_nearly_the_only_one():
    assert effective_speakers(["a"] * 98 + ["b", "c"]) == pytest.approx(1, abs=0.05)


def test_the_monitor_forgets_old_recordings():
    monitor, states = Monitor(voices(0, 20, 10)), []
    for channel in (1.0, 0.0):
        for seed in range(300):
            monitor.add(voices(seed, 1, 1, channel))
        states.append(monitor.report().drifted)
    assert states == [True, False]
    assert monitor.report().batch.recordings < 200


def test_a_telephone_line_is_drift_and_other_sentences_are_not(model, usual, tmp_path, caplog):
    same, calls = recordings(tmp_path / "a", seed=1), recordings(tmp_path / "b", 20, 1, telephone)
    (same / "broken.wav").write_text("no sound")
    usual.save(saved := tmp_path / "usual.safetensors")
    quiet = drift(model, same, saved)
    assert (quiet.drifted, drift(model, calls, saved).drifted) == (False, True)
    assert (quiet.batch.recordings, quiet.batch.speakers, quiet.reference.speakers) == (20, None, 4)
    assert "broken.wav" in caplog.text


def test_a_summary_lends_another_model_its_features_but_not_its_answers(usual, tmp_path):
    report = drift(other := random_probe(tmp_path / "other", seed=1), usual, usual)
    assert usual.answers
    assert (report.shift, report.reference.answers) == (0, {})
    with pytest.raises(UserError, match="not a summary"):
        profile(other, tmp_path / "other/weights.safetensors")


def test_a_summary_replaces_no_file_and_is_never_of_a_few_recordings(usual, tmp_path):
    (mine := tmp_path / "mine.safetensors").write_text("mine")
    with pytest.raises(UserError, match="there already"):
        usual.save(mine)
    with pytest.raises(UserError, match="20 or more"):
        voices(0, 1, 3).save(tmp_path / "few.safetensors")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_drift_needs_only_the_libraries_of_affetto_lite():
    code = "import sys, affetto.cli, affetto.serving.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "affetto.inference.drift" in loaded
    assert not {"pandas", "scipy", "sklearn", "torch", "matplotlib"} & set(loaded)


def test_a_file_that_is_left_out_leaves_nothing_of_itself_in_memory():
    held = []

    def hear(file):
        samples = np.zeros(1)
        held.append(weakref.ref(samples))
        raise BadSound("it is damaged.")

    gc.disable()
    try:
        assert not list(each_readable(hear, [Path("a.wav"), Path("b.wav")]))
        assert [sound() for sound in held] == [None, None]
    finally:
        gc.enable()
