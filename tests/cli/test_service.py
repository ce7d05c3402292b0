import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import soundfile
from made_bundles import CLASSES, random_probe, recordings
from made_recognizers import LOUD, QUIET, by_level, call
from recordings import RATE
from typer.testing import CliRunner

import affetto
from affetto.audio.conditions import noise
from affetto.cli import app
from affetto.errors import UserError
from affetto.exploration.picking import by_answer, pick
from affetto.inference.drift import Side, profile


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("service")
    random_probe(home / "model")
    files = sorted(recordings(home / "usual").iterdir())
    table = {"Path": files, "Code": ["ANG", "NEU", "SAD", "ANG"] * 5, "site": ["a", "b"] * 10}
    pd.DataFrame(table).to_csv(home / "labels.csv", index=False)
    return home


@pytest.fixture
def run(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(
        app, [*map(str, words), "--model", str(home / "model")], catch_exceptions=False
    )


@pytest.fixture
def evaluate(run, home):
    options = "--column emotion=Code --pattern {speaker}_* --map ANG=anger --map NEU=neutral"
    options += " --map SAD=sadness"
    return lambda *words: run("evaluate", home / "labels.csv", *options.split(), *words).stdout


def test_evaluate_scores_the_predictions_that_it_saves_and_replaces_no_file(evaluate):
    found = json.loads(evaluate("--format", "json", "--by", "site", "--predictions", "p.csv"))
    rows = pd.read_csv("p.csv")
    right = rows["label"] == rows["predicted"]
    assert found["uar"] == pytest.approx(right.groupby(rows["label"]).mean().mean())
    assert (len(rows), rows["speaker"].nunique(), list(found["by"]["site"])) == (20, 4, ["a", "b"])
    assert "does not list its training clips" in found["notes"][-1]
    with pytest.raises(UserError, match="there already"):
        evaluate("--predictions", "p.csv")


def test_evaluate_held_to_some_emotions_neither_tests_nor_answers_another(evaluate):
    text = evaluate("--emotions", "anger,sadness", "--conditions", "quiet")
    heading, *rows = text.split("\n\n")[2].splitlines()[1:]
    assert heading.split()[:-2] == ["anger", "sadness"]
    assert [sum(map(int, row.split()[1:-1])) for row in rows] == [10, 5]
    assert "Left out: 5 clips" in text
    assert "\nquiet " in text


def test_a_folder_with_nothing_to_adapt_to_is_not_called_missing(run, home, tmp_path):
    clip = home / "usual/s0_0.wav"
    with pytest.raises(UserError, match="no files with an audio extension"):
        run("predict", clip, "--neutral", tmp_path)
    with pytest.raises(UserError, match="it is a folder"):
        affetto.load(home / "model").adapted(neutral=[clip.parent])


def test_drift_tells_by_its_exit_status(run, home, tmp_path):
    assert run("drift", home / "usual", "--save", "r.safetensors").exit_code == 0
    noisy = recordings(tmp_path / "noisy", alter=noise)
    result = run("drift", noisy, "--reference", "r.safetensors")
    assert (result.exit_code, result.stdout[:6]) == (3, "Drift:")


def test_a_model_of_ratings_is_scored_on_new_speakers_and_watched_but_cannot_pick(home, tmp_path):
    rated = pd.read_csv(home / "labels.csv")[["Path"]].assign(arousal=np.arange(20) / 4)
    rated.to_csv(table := tmp_path / "rated.csv", index=False)
    data = affetto.Dataset.read(table, pattern="{speaker}_*").where(speaker=["s0", "s1"])
    model = affetto.fit(data, "compare-svm", target="arousal", split={"folds": 2})
    model.save(tmp_path / "model")
    words = ["evaluate", table, "--pattern", "{speaker}_*", "--model", tmp_path / "model"]
    text = CliRunner().invoke(app, [*map(str, words), "--by", "speaker"]).stdout
    assert ": CCC " in text
    assert "Left out: 10 clips that it trained on" in text
    summary = profile(model, rated["Path"][:2])
    values = [model.predict(file).value for file in rated["Path"][:2]]
    assert Side.of(summary).cells()["arousal"] == f"{np.mean(values):.2f}"
    with pytest.raises(UserError, match="rates arousal"):
        pick(model, home / "usual", tmp_path / "out")


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """Two angry utterances among eight, on two channels."""
    folder = tmp_path_factory.mktemp("calls")
    soundfile.write(folder / "ann_1.wav", call([QUIET, QUIET, QUIET, LOUD] * 2)[0], RATE)
    return folder


def test_a_pick_is_read_back_only_with_a_persons_labels(calls, tmp_path):
    rows = pick(by_level(), calls, out := tmp_path / "out", 4, pattern="{speaker}_*")
    peaks = [np.abs(soundfile.read(out / file)[0]).max() for file in rows["file"]]
    assert sorted(np.round(peaks, 1)) == [QUIET, QUIET, LOUD, LOUD]
    written = (out / "labels.csv").read_text() + (out / "tasks.json").read_text()
    assert not any(name in written for name in CLASSES)
    with pytest.raises(UserError, match="it has no emotion"):
        affetto.Dataset.read(out / "labels.csv")

    labels = ["fear", "fear", "disgust", "disgust"]
    rows.assign(emotion=labels).to_csv(out / "labels.csv", index=False)
    control = ElementTree.parse(out / "label-studio.xml").find("Choices").get("name")
    tasks = json.loads((out / "tasks.json").read_text())
    for task, label in zip(tasks, labels, strict=True):
        result = {"from_name": control, "type": "choices", "value": {"choices": [label]}}
        task["annotations"] = [{"completed_by": 1, "result": [result]}]
    (out / "export.json").write_text(json.dumps(tasks))
    expected = {
        (str(out / f), e, s) for f, e, s in zip(rows.file, labels, rows.speaker, strict=True)
    }
    for table in ("labels.csv", "export.json"):
        frame = affetto.Dataset.read(out / table).frame
        assert set(frame[["path", "emotion", "speaker"]].itertuples(index=False)) == expected


def test_a_second_pick_repeats_no_clip_and_overwrites_nothing(calls, tmp_path):
    first = pick(by_level(), calls, tmp_path / "first", 3)
    with pytest.raises(UserError, match="there already"):
        pick(by_level(), calls, tmp_path / "first", 3)
    second = pick(by_level(), calls, tmp_path / "second", 50, skip=tmp_path / "first")
    assert (len(first), len(second), len({*first["file"], *second["file"]})) == (3, 5, 8)
    assert "speaker" not in second


def test_a_rare_answer_leaves_its_places_to_the_others():
    answers = np.repeat([0, 1, 2], [90, 9, 1])
    chosen = by_answer(np.random.default_rng(0).normal(size=(100, 4)), answers, 9, 0)
    assert np.bincount(answers[np.unique(chosen)]).tolist() == [4, 4, 1]
