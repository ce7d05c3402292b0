from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from recordings import RATE, SAD, generated, silence
from team_work import record

import affetto
from affetto.audio import Sound
from affetto.cli import explore
from affetto.errors import UserError
from affetto.exploration.explanation import explain
from affetto.exploration.prosody import change_pace, change_pitch, sensitivity
from affetto.inference.recognizer import Recognizer

MARKUP = "<img src=x onerror=alert(1)>$x^$"


def model_of(evidence, heard=None):
    """One whose log-odds for its first class are known."""

    def features(sounds):
        (heard if heard is not None else []).extend(sounds)
        return np.array([[evidence(sound), 0] for sound in sounds])

    bundle = SimpleNamespace(
        name="made", target="", caveats=[], classes=[MARKUP, "calm"], features=features
    )
    classifier = SimpleNamespace(
        allowed=None, outputs=np.exp, probabilities=lambda odds: odds / odds.sum()
    )
    return Recognizer(bundle, classifier)


def tone(hertz, seconds):
    return 0.02 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)


def whistle(sound):
    return abs(sound.samples @ np.exp(2j * np.pi * 7000 / RATE * np.arange(len(sound.samples))))


@pytest.mark.parametrize("before", [0, 2], ids=["a clip", "three utterances"])
def test_the_named_stretch_is_where_the_evidence_lies(before, page, tmp_path):
    samples = np.concatenate([*[generated(SAD), silence(2)] * before, speech := generated()])
    start = len(samples) - len(speech) // 2
    samples[start : start + 800] += tone(7000, 0.05)
    model = model_of(lambda sound: whistle(sound) - 0.5 * (not before), heard := [])
    found = explain(model, samples, RATE, stretches=8)

    first = found.stretches.iloc[0]
    assert found.emotion == MARKUP
    assert first["start"] < start / RATE + 0.025 < first["end"] < first["start"] + 1.2
    assert len(heard) <= 8 + 2 * (before + 1)
    found.save(path := tmp_path / "why.html", MARKUP)
    page.goto(path.as_uri())
    assert f"made answers {MARKUP}" in page.inner_text("main")
    assert f"Without {first['start']:.2f} to" in page.inner_text("main")
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True]


def test_no_stretch_is_named_where_none_matters_and_silence_is_refused():
    assert explain(model_of(lambda _: 1), generated(), RATE).findings[-1].startswith("No one")
    samples = generated()
    samples[RATE : RATE + 800] += tone(7000, 0.05)
    sure = explain(model_of(lambda sound: 6 + whistle(sound)), samples, RATE)
    assert sure.findings[-1].startswith("It leans most on")
    assert sure.stretches["start"][0] < 1.025 < sure.stretches["end"][0]
    with pytest.raises(UserError, match="holds no speech"):
        explain(model_of(whistle), silence(2), RATE)


@pytest.mark.parametrize(
    ("change", "amount", "hertz", "seconds"),
    [(change_pitch, 4, 252, 2), (change_pitch, -2, 178, 2), (change_pace, -20, 200, 2.5)],
)
def test_pitch_and_pace_change_apart(change, amount, hertz, seconds):
    sound = change(Sound(tone(200, 2).astype(np.float32), RATE), amount)
    assert sound.seconds == pytest.approx(seconds, abs=0.06)
    peak = np.abs(np.fft.rfft(sound.samples)).argmax() / sound.seconds
    assert peak == pytest.approx(hertz, abs=2)


def test_a_model_that_hears_pace_or_loudness_is_shown_to(page, tmp_path):
    usual = len(speech := generated()) / RATE
    paced = sensitivity(model_of(lambda sound: 3 * (usual - sound.seconds)), [speech], RATE)
    moves = paced.shifts[MARKUP]
    assert moves["pace", -20] < -0.1 < 0.1 < moves["pace", 20]
    assert moves["pitch"].abs().max() < 0.05
    loud = sensitivity(model_of(lambda sound: 10 * sound.samples.std()), [speech], RATE)
    assert "changes nothing:" not in str(loud)
    loud.save(path := tmp_path / "prosody.html")
    page.goto(path.as_uri())
    assert f"12 dB louder: {MARKUP} +" in page.inner_text("main")


def test_the_command_explains_the_answer_that_predict_gives(tmp_path, monkeypatch, capsys):
    data = affetto.Dataset.read(record(tmp_path / "calls", speakers=2, takes=1))
    features = {"kind": "mfcc", "coefficients": 13}
    model = affetto.fit(data, "compare-svm", features=features, inner_folds=0)
    model.save(tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    talk = np.concatenate([generated(SAD), silence(2), generated()])
    soundfile.write(file := tmp_path / "talk.wav", talk, RATE)
    for own in (model, model.restricted("neutral,happiness")):
        assert explain(own, file).probability == pytest.approx(own.predict(file).confidence, 1e-3)

    explore.explain([file], "./model")
    assert f"answers {model.predict(file).emotion}" in capsys.readouterr().out
    explore.explain([tmp_path / "calls"], "./model", clips=2)
    assert "Loudness changes nothing" in capsys.readouterr().out
    assert len(list(tmp_path.glob("*.html"))) == 2
