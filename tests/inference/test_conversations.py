import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from made_recognizers import CLASSES, LOUD, QUIET, by_level, call
from recordings import ANGRY, RATE, SAD, noise, speech
from typer.testing import CliRunner

import affetto
from affetto.cli import app
from affetto.errors import UserError
from affetto.inference import recognizer as module
from affetto.inference import recording
from affetto.inference.prediction import Segment
from affetto.inference.summary import summarise

FRAMES, TURNS = call([QUIET, QUIET, QUIET, LOUD, QUIET, LOUD])
MONO = FRAMES.sum(axis=1)
EMOTIONS = ["neutral"] * 3 + ["anger", "neutral", "anger"]
TIME = np.arange(len(MONO)) / RATE


def heard(samples, recognizer=None, **options):
    return (recognizer or by_level()).predict(samples, RATE, timeline=True, **options)


def in_a_room(samples):
    echoes = noise(0.5, 0.05) * 1000 ** -np.linspace(0, 1, RATE // 2)
    size = 1 << (len(samples) + len(echoes)).bit_length()
    return np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(echoes, size))[: len(samples)]


@pytest.mark.parametrize("crosstalk", [0, 0.2])
def test_each_channels_voice_is_heard_apart_and_its_crosstalk_is_not(crosstalk):
    prediction = heard(FRAMES + crosstalk * np.roll(FRAMES[:, ::-1], 100, axis=0))
    assert [s.speaker for s in prediction.segments] == ["channel 0", "channel 1"] * 3
    assert [s.emotion for s in prediction.segments] == EMOTIONS
    agent, caller = prediction.to_dict()["speakers"]
    assert (agent["emotion"], caller["emotion"]) == ("neutral", "anger")
    assert caller["summary"]["shares"]["anger"] == pytest.approx(2 / 3, abs=0.05)
    assert caller["summary"]["change"]["start"] == "neutral"


def test_two_real_voices_that_talk_at_once_are_heard_apart(corpora):
    both = [speech(corpora, name)[: 3 * RATE] for name in (ANGRY, SAD)]
    assert len(heard(both).speakers) == 2


STEREO = {
    "dual mono": lambda: MONO,
    "gain and delay": lambda: np.roll(MONO, 400) / 30,
    "room": lambda: in_a_room(MONO),
    "dead": lambda: noise(len(MONO) / RATE),
    "tune": lambda: np.sin(2 * np.pi * 440 * TIME) * (TIME % 1 < 0.3) / 20,
}


@pytest.mark.parametrize("kind", STEREO)
def test_ordinary_stereo_stays_one_recording(kind):
    assert recording.Recording([MONO, STEREO[kind]()], RATE, channels="auto").speakers == []


def test_the_channels_can_be_forced_together_or_apart():
    assert "speakers" not in heard(FRAMES, channels="mix").to_dict()
    apart = heard([MONO[: 4 * RATE], np.zeros(4 * RATE)], channels="split")
    assert [speaker.emotion for speaker in apart.speakers] == ["neutral", None]
    with pytest.raises(UserError, match="auto, mix or split"):
        heard(FRAMES, channels="both")


def test_turns_are_answered_at_their_own_times_wherever_blocks_end(monkeypatch):
    monkeypatch.setattr(recording, "BLOCK_SAMPLES", 10_007)
    segments = heard(MONO, turns=[(0, 0.3, "A"), *TURNS, (999, 1000, "B")]).segments
    assert [(s.start, s.end, s.speaker) for s in segments] == TURNS
    assert [s.emotion for s in segments] == EMOTIONS
    with pytest.raises(UserError, match="in seconds"):
        heard(MONO, turns=[(500, 2000, "A")])


def test_a_long_turn_is_parted_and_a_nameless_one_is_named_by_its_channel():
    assert [s.emotion for s in heard(MONO, turns=[(0, 99, "A")]).segments] == EMOTIONS
    segments = heard(FRAMES, turns=[turn[:2] for turn in TURNS[:2]]).segments
    assert [s.speaker for s in segments] == ["channel 0", "channel 1"]


def test_a_brief_outburst_shows_beside_a_surer_mood():
    def segment(at, emotion, chance):
        chances = dict.fromkeys(CLASSES, (1 - chance) / 2) | {emotion: chance}
        return Segment(start=at, end=at + 1, emotion=emotion, probabilities=chances)

    segments = [segment(at, "neutral" if at < 200 else "sadness", 0.9) for at in range(400)]
    segments[70] = segment(70, "anger", 0.5)
    summary = summarise(segments)
    assert [moment.emotion for moment in summary.strongest] == ["sadness"] * 3 + ["anger"]
    assert (summary.strongest[-1].start, summary.shares["anger"]) == (70, 1 / 400)
    assert (summary.change.start, summary.change.end) == ("neutral", "sadness")


@pytest.mark.parametrize("most", [100, 3])
def test_a_baseline_is_each_speakers_own(monkeypatch, most):
    monkeypatch.setattr(module, "FEWEST_BASELINE_UTTERANCES", 3)
    monkeypatch.setattr(module, "MOST_ADAPTING_UTTERANCES", most)
    frames, turns = call([LOUD, QUIET] * 3 + [LOUD, LOUD])
    segments = heard(frames.sum(axis=1), turns=turns, baseline=True).segments
    assert [s.emotion for s in segments] == ["neutral"] * 7 + ["anger"]


@pytest.mark.parametrize("lead", [0, 4])
def test_a_free_core_does_not_change_the_answer(monkeypatch, lead):
    click = np.r_[0.9, noise(lead + 0.01, 1e-4)].astype(np.float32)
    clip, answers = np.r_[click, MONO[: round(TURNS[0][1] * RATE)]], []
    for cores in (1, 64):
        monkeypatch.setattr(module, "_cores", lambda cores=cores: cores)
        answers.append(by_level().predict(clip, RATE))
    assert answers[0] == answers[1]
    assert answers[0].emotion == ("neutral" if lead else "anger")


@pytest.fixture
def predict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(affetto, "load", lambda _: by_level())
    Path("calls").mkdir()
    soundfile.write("calls/a.wav", MONO[: 3 * RATE] * 5, RATE)
    soundfile.write("calls/b.wav", FRAMES, RATE)

    def run(*more, piped=None):
        return CliRunner().invoke(app, ["predict", *more], piped, catch_exceptions=False).stdout

    return run


def test_a_csv_gains_rows_and_columns_for_speakers_only_with_a_conversation(predict):
    rows = list(csv.DictReader(predict("calls", "--format", "csv").splitlines()))
    assert [(row["speaker"], row["emotion"], row["end_emotion"]) for row in rows] == [
        ("", "anger", ""),
        ("channel 0", "neutral", "neutral"),
        ("channel 1", "anger", "anger"),
    ]
    plain = next(csv.reader(predict("calls/a.wav", "--format", "csv").splitlines()))
    assert plain[-1] == "error" and plain == list(rows[0])[: len(plain)]


def test_an_export_has_a_tier_and_a_track_for_each_speaker_and_replaces_itself(predict):
    Path("t.json").write_text(
        json.dumps([{"start": a, "end": b, "speaker": f"../{who}"} for a, b, who in TURNS])
    )
    for _ in range(2):
        table = predict("calls/b.wav", "--turns", "t.json", "--export", "out")
    assert "from neutral to anger" in table
    assert len(list(Path("out").iterdir())) == 5
    assert re.findall('name = "(.*)"', Path("out/b.emotions.TextGrid").read_text()) == [
        "../A",
        "../B",
    ]
    assert Path("out/b.emotions.2.B.txt").read_text().split()[2::3] == EMOTIONS[1::2]


def test_neutral_recordings_and_a_choice_of_emotions_reach_the_answer(predict):
    options = ["--neutral", "calls/a.wav", "--emotions", "anger,neutral", "--format", "csv"]
    (row,) = csv.DictReader(predict("calls/a.wav", *options).splitlines())
    assert row["emotion"] == "neutral" and "p_sadness" not in row and row["error"] == ""


def test_a_pipe_gets_a_json_line_for_each_utterance(predict):
    raw = (MONO * 2**15).astype("<i2").tobytes()
    lines = predict("--live", "-", "--rate", str(RATE), piped=raw).splitlines()
    assert [json.loads(line)["emotion"] for line in lines] == EMOTIONS
    wav = Path("calls/b.wav").read_bytes()
    lines = predict("--live", "-", "--channels", "split", piped=wav).splitlines()
    assert [json.loads(line)["speaker"] for line in lines] == ["channel 0", "channel 1"] * 3
