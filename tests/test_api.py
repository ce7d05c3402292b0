"""The Python interface, with no workspace. Its speech is generated."""

import doctest
import json
import os
import pickle
import random
import shutil
import subprocess
import sys
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from made_workspaces import TINY
from sklearn.base import clone
from team_work import record

import affetto
from affetto.errors import UserError
from affetto.features.compare import Compare
from affetto.pipeline.params import read_params

QUICK = {"features": {"kind": "mfcc", "coefficients": 13}, "inner_folds": 0}
WITH_EXAMPLES = ["", ".api", ".embedder", ".data.dataset", ".inference.recognizer"]
WITH_EXAMPLES += [".models.discretisation", ".models.selection"]
WITH_EXAMPLES += [
    f".exploration.{name}"
    for name in ("inspection", "listening", "corrections", "explanation", "prosody")
]
IN_A_NOTEBOOK = """
import json, sys, affetto
source, changes, output = json.loads(sys.argv[1])
result = affetto.cross_validate(affetto.Dataset.read(source), "whisper", **changes)
result.predictions.to_csv(output, index=False)
assert not {"dvc", "mlflow", "affetto.pipeline", "affetto.mlops"} & set(sys.modules)
"""


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return record(tmp_path_factory.mktemp("api") / "calls", speakers=4, takes=2)


@pytest.fixture(scope="module")
def data(table):
    return affetto.Dataset.read(table)


@pytest.fixture(scope="module")
def men(data):
    return affetto.fit(data.where(gender="male"), "compare-svm", **QUICK)


@pytest.mark.parametrize("name", WITH_EXAMPLES, ids=lambda name: f"affetto{name}")
def test_the_examples_in_docstrings_run(table, tmp_path, monkeypatch, name):
    monkeypatch.chdir(shutil.copytree(table.parent, tmp_path / "calls"))
    public = {name: getattr(affetto, name) for name in affetto.__all__}
    found = doctest.testmod(import_module(f"affetto{name}"), extraglobs=public)
    assert found.attempted and not found.failed


def test_python_gives_the_pipelines_predictions_with_no_git_dvc_or_mlflow(trained, tmp_path):
    params = read_params(trained)
    changes = {
        "features": TINY,
        "split": {"folds": params.splits["ravdess"].folds},
        "augmentation": {"copies": params.augmentations["ravdess-channels"].copies},
        "inner_folds": params.experiments["whisper"].inner_folds,
    }
    source = trained.root.with_name("slice")
    job = json.dumps([str(source), changes, "predictions.csv"])
    bare = os.environ | {"PATH": "", "TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", IN_A_NOTEBOOK, job], cwd=tmp_path, env=bare, check=True)
    assert (tmp_path / "predictions.csv").read_text() == trained.predictions("whisper").read_text()
    assert not list(tmp_path.glob("affetto-*"))  # no copy of a voice outlives the process


@pytest.mark.parametrize(
    ("preset", "changes"),
    [
        ("whisper-base", {"features": TINY}),
        ("whisper-base", {"features": TINY, "model": {"kind": "head", "epochs": 1}}),
        ("cnn", {"model": {"filters": 4, "epochs": 1}, "augmentation": None}),
    ],
)
def test_training_changes_no_global_state(data, preset, changes, tmp_path):
    def state():
        seeds = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
        modes = torch.is_grad_enabled(), torch.are_deterministic_algorithms_enabled()
        return torch.get_num_threads(), modes, seeds, os.getcwd()  # noqa: PTH109

    usual = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        before = state()
        affetto.cross_validate(data, preset, cache=tmp_path, split={"folds": 2}, **changes)
        assert state() == before
    finally:
        torch.set_num_threads(usual)


def test_files_and_datasets_share_a_cache_and_rows_keep_their_order(data, tmp_path, monkeypatch):
    rows = affetto.embed(data, "compare-svm", cache=tmp_path)
    monkeypatch.setattr(Compare, "extract", None)
    picked = [5, 0, 5, 9]
    again = affetto.embed(data.frame["path"][picked], "compare-svm", cache=tmp_path)
    np.testing.assert_array_equal(again, rows[picked])
    embedder = clone(affetto.Embedder("compare-svm", cache=tmp_path))
    np.testing.assert_array_equal(embedder.fit_transform(data.frame[["path"]]), rows)
    np.testing.assert_array_equal(embedder.transform([[data.frame["path"][0]]]), rows[:1])


def test_a_dataframe_is_read_as_its_table_is(data, table, monkeypatch):
    frame, columns = pd.read_csv(table), ["path", "emotion", "speaker", "audio"]
    elsewhere = affetto.Dataset.read(frame.set_index("file"), audio=table.parent)
    monkeypatch.chdir(table.parent)
    for found in (elsewhere, affetto.Dataset.read(frame), affetto.Dataset.read(data.frame)):
        pd.testing.assert_frame_equal(found.frame[columns], data.frame[columns])


def test_a_corpus_has_the_same_names_from_any_working_directory(data, table, monkeypatch):
    monkeypatch.chdir(table.parent / "audio")
    for path in ("..", f"../{table.name}"):
        pd.testing.assert_frame_equal(affetto.Dataset.read(path).frame, data.frame)


def test_a_number_finds_its_value_however_it_is_written(data):
    frame = data.frame[:5].assign(age=["7", "007", "7.0", "70", ""])
    aged = affetto.Dataset(frame, data.origins)
    assert list(aged.where(age=7).frame["age"]) == ["7", "007", "7.0"]
    assert list(aged.where(age="7").frame["age"]) == ["7"]


def test_a_speaker_who_may_be_a_missing_value_is_pointed_out(data, caplog):
    affetto.Dataset.read(data.frame.replace({"speaker": {"voice01": "NA"}}))
    assert "--map speaker:NA=" in caplog.text


def test_rows_of_a_frame_are_embedded_as_their_spans(data):
    spans = {"file": data.frame["path"][0], "start": [0, 0.5], "end": [0.5, 1], "emotion": "anger"}
    cut = affetto.Dataset.read(pd.DataFrame(spans))
    rows = affetto.embed(cut, "compare-svm")
    assert not np.array_equal(*rows)
    found = affetto.Embedder("compare-svm").transform(cut.frame[::-1])
    np.testing.assert_array_equal(found, rows[::-1])


def test_one_condition_or_emotion_needs_no_list(men, data):
    result = affetto.evaluate(men, data, conditions="quiet", emotions="anger")
    assert list(result.metrics["conditions"]) == ["quiet"]
    assert set(result.predictions["label"]) == {"anger"}


def test_a_saved_model_answers_the_same_and_replaces_nobodys_files(men, data, tmp_path):
    men.save(folder := tmp_path / "model")
    clips = data.frame["path"][:3]
    assert affetto.load(folder).predict_many(clips) == [men.predict(clip) for clip in clips]
    assert "Model card" in (folder / "README.md").read_text()
    assert "voice01" not in "".join(path.read_text() for path in folder.glob("*.json"))
    with pytest.raises(UserError, match="is there already"):
        men.save(folder)


def test_a_whisper_model_can_be_sent_to_another_process(data):
    model = affetto.fit(data, "whisper-base", features=TINY, split={"folds": np.int64(2)})
    sent = pickle.loads(pickle.dumps(model))
    assert sent.predict_many(data.sounds()) == model.predict_many(data.frame["path"])


def test_a_model_is_scored_on_its_own_clips_only_by_folds_that_never_heard_them(data):
    model = affetto.fit(data, "compare-svm", **QUICK)
    held_out = affetto.cross_validate(data, "compare-svm", **QUICK).predictions
    found = affetto.evaluate(model, data.where(gender="female")).predictions
    expected = held_out[held_out["gender"] == "female"]
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), atol=1e-5)


def test_a_fitted_and_a_loaded_model_leave_out_the_same_clips(men, data, tmp_path):
    men.save(tmp_path / "model")
    fitted, loaded = (affetto.evaluate(m, data) for m in (men, affetto.load(tmp_path / "model")))
    assert set(fitted.predictions["gender"]) == {"female"}
    pd.testing.assert_frame_equal(loaded.predictions, fitted.predictions, atol=1e-4)
    assert "Left out: 16 clips that it trained on" in " ".join(loaded.notes)


def test_a_loaded_model_knows_its_speakers_in_other_recordings(men, data, table, tmp_path):
    men.save(tmp_path / "model")
    other = shutil.copytree(table.parent, tmp_path / "quieter")
    for path in other.rglob("*.wav"):
        samples, rate = soundfile.read(path)
        soundfile.write(path, samples / 2, rate)
    quieter = affetto.Dataset.read(other / table.name)
    model = affetto.load(tmp_path / "model")
    assert set(affetto.evaluate(model, quieter).predictions["gender"]) == {"female"}
    with pytest.raises(UserError, match="use `cross_validate`"):
        affetto.evaluate(model, quieter.where(gender="male"))


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda data: data.where(gendre="male"), 'Did you mean "gender"'),
        (lambda data: data.where(emotion=["anger", "rage"]), '"rage" as its emotion'),
        (lambda data: data.where(speaker="voice01", gender="female"), "all of these values"),
        (lambda data: affetto.embed("one.wav"), "as a list"),
        (lambda data: affetto.embed([]), "No files"),
        (lambda data: affetto.embed([np.zeros(9)]), "Item 0 of the clips is ndarray"),
        (lambda data: affetto.embed(data.frame[["path", "start"]]), "one column of file paths"),
        (lambda data: affetto.Dataset.read(["a.wav"]), "not list"),
        (lambda data: affetto.embed(["lost.wav"]), "lost.wav: it cannot be opened"),
        (lambda data: affetto.embed(data, layer=3), 'Did you mean "layers"'),
        (lambda data: affetto.cross_validate(data.frame), "must be a Dataset"),
        (lambda data: affetto.cross_validate(data, "wisper"), 'Did you mean "whisper"'),
        (lambda data: affetto.cross_validate(data, "badr"), "several experiments"),
        (lambda data: affetto.cross_validate(data, split=3), "as a dict"),
        (lambda data: affetto.cross_validate(data, sead=3), 'Did you mean "seed"'),
        (lambda data: affetto.fit(data, "compare-svm", **QUICK).predict_many(data), "sounds"),
        (lambda data: affetto.evaluate(data, data), "Give the model first"),
    ],
)
def test_a_mistake_is_named(data, mistake, cause):
    with pytest.raises(UserError, match=cause):
        mistake(data)
