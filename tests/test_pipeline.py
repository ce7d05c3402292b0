"""The whole pipeline, through DVC and MLflow."""

import json
import re
import shutil
import socket
import sqlite3
import sys
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML
from sklearn.metrics import accuracy_score, f1_score, recall_score
from team_work import IDENTITY, Desk, new_workspace, record

from affetto.files import read_json
from affetto.pipeline.graph import stamps
from affetto.pipeline.params import edit_params, read_params
from affetto.pipeline.presets import USUAL, write_presets
from affetto.pipeline.workspace import Workspace

CHECKOUT = Path(__file__).parents[1]


def ran(said):
    return set(re.findall(r"Running stage '(.+?)'", said))


@pytest.fixture(scope="module")
def copy(trained, tmp_path_factory):
    root = tmp_path_factory.mktemp("copy") / "moved here"
    shutil.copytree(trained.root, root)
    desk = Desk(root, IDENTITY)
    desk.run("git", "add", "--all")
    desk.run("git", "commit", "-m", "Train")
    return desk


@pytest.mark.parametrize(
    ("name", "floor"), [("whisper", 0.45), ("compare-svm", 0.3), ("cnn", 0.22)]
)
def test_each_experiment_scores_well_above_chance_on_unseen_actors(trained, name, floor):
    rows, metrics = pd.read_csv(trained.predictions(name)), read_json(trained.metrics(name))
    truth = rows["label"], rows["predicted"]
    assert len(rows) == rows["clip"].nunique() == 240
    assert rows.groupby("speaker")["fold"].nunique().max() == 1
    assert metrics["uar"] == pytest.approx(recall_score(*truth, average="macro"))
    assert metrics["accuracy"] == pytest.approx(accuracy_score(*truth))
    assert metrics["macro_f1"] == pytest.approx(f1_score(*truth, average="macro"))
    assert metrics["uar_low"] < metrics["uar"] < metrics["uar_high"]
    assert metrics["uar"] > floor


def test_conditions_are_scored_by_the_folds_that_never_heard_the_speaker(trained):
    found = read_json(trained.evaluation("whisper"))
    conditions = found["conditions"]
    assert conditions["clean"]["uar"] == read_json(trained.metrics("whisper"))["uar"]
    assert conditions["padded"]["same_label"] == 1
    assert conditions["noise"]["same_label"] < 1
    assert found["adaptation"]["mixed"]["uar"] > conditions["clean"]["uar"]


def test_no_file_for_git_holds_a_local_path(copy, trained):
    names = copy.run("git", "ls-files").splitlines()
    texts = {name: (copy.root / name).read_text() for name in names}
    assert {"dvc.lock", "params.yaml", "reports/metrics/whisper.json"} <= texts.keys()
    for place in (trained.root.parent, sys.prefix, CHECKOUT):
        assert [name for name, text in texts.items() if str(place) in text] == []


def test_a_second_repro_runs_nothing(copy):
    assert ran(copy.run("dvc", "repro")) == set()


def test_the_same_seed_gives_the_same_predictions(copy, trained):
    assert ran(copy.run("dvc", "repro", "--force", "--single-item", "train@cnn")) == {"train@cnn"}
    assert copy.workspace.predictions("cnn").read_bytes() == trained.predictions("cnn").read_bytes()


def test_a_queued_trial_of_a_penalty_retrains_one_probe_and_shows_in_mlflow(copy):
    change = "experiments.whisper.model.ridge=300.5"
    copy.run("dvc", "exp", "run", "--queue", "--name", "slow", "-S", change)
    copy.run("dvc", "exp", "run", "--run-all")
    assert ran(copy.run("dvc", "queue", "logs", "slow")) == {
        "train@whisper",
        "evaluate@whisper",
        "report",
    }
    diff = json.loads(copy.run("dvc", "metrics", "diff", "HEAD", "slow", "--json"))
    assert diff["reports/metrics/whisper.json"]["uar"]["diff"] != 0
    with sqlite3.connect(copy.root / "mlflow.db") as database:
        query = """SELECT status FROM runs JOIN params USING (run_uuid)
            WHERE value = '300.5' AND name LIKE 'whisper%'"""
        assert database.execute(query).fetchall() == [("FINISHED",)]


def test_dvc_draws_the_confusions_and_the_curves(copy):
    copy.run("dvc", "plots", "show")
    page = (copy.root / "dvc_plots" / "index.html").read_text()
    assert "predictions/whisper.csv" in page
    assert "curves/cnn.csv" in page


def test_the_checkouts_params_are_the_usual_presets(tmp_path):
    workspace = new_workspace(tmp_path).workspace
    write_presets(workspace, USUAL)
    ours, usual = (YAML(typ="safe").load(w.params) for w in (Workspace(CHECKOUT), workspace))
    assert ours == usual
    assert (tmp_path / "dvc.yaml").read_text() == (CHECKOUT / "dvc.yaml").read_text()


def test_the_checkout_names_the_versions_of_its_own_code():
    """`affetto upgrade` in the checkout mends this."""
    for name, text in stamps().items():
        assert name == "report" or (CHECKOUT / ".versions" / name).read_text() == text


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voices")
    desk = new_workspace(folder / "workspace", IDENTITY)
    desk.run("affetto", "add", "voices", record(folder / "recordings", takes=1))
    return desk


def stops(desk, *command):
    said = desk.run(*command, fails=True)
    assert "Traceback" not in said
    assert not list(desk.root.rglob(".draft-*"))
    return said


def test_a_missing_corpus_is_named(voices):
    assert "affetto add mine PATH" in stops(voices, "affetto", "run", "cnn", "--corpus", "mine")
    assert not read_params(voices.workspace).experiments


def test_a_mistyped_key_is_named_before_any_stage_runs(voices):
    voices.set(features={"sound": {"clips": "voices", "kind": "mfcc", "coeficients": 13}})
    voices.set(splits={"voices": {"clips": "voices"}})
    voices.set(
        experiments={"svm": {"features": "sound", "split": "voices", "model": {"kind": "svm"}}}
    )
    said = stops(voices, "affetto", "run")
    assert (
        'features.sound.coeficients: there is no such setting. Did you mean "coefficients"?' in said
    )
    assert not ran(said)


def test_an_encoder_that_cannot_be_downloaded_is_named(voices):
    voices.set(features={"sound": {"clips": "voices", "kind": "whisper", "encoder": "no/such"}})
    said = stops(voices.given(HF_HUB_OFFLINE="1"), "dvc", "repro", "features")
    assert 'The encoder "no/such" could not be downloaded' in said
    assert not voices.workspace.features("sound").exists()


def test_clean_frees_old_features_and_keeps_the_corpus(voices):
    workspace, cache = voices.workspace, voices.root / ".dvc" / "cache" / "files"
    mfcc = {"clips": "voices", "kind": "mfcc"}
    voices.set(experiments={}, features={"old": mfcc, "new": mfcc | {"coefficients": 5}})
    voices.run("dvc", "repro", "features")
    (old,), (new,) = (workspace.features(name).glob("*.safetensors") for name in ("old", "new"))
    with edit_params(workspace) as params:
        del params["features"]["old"]
    voices.run("affetto", "clean")
    assert not old.exists()
    assert not list(workspace.cache.glob(old.name))
    assert not list(cache.rglob(old.stem[-30:]))
    shutil.rmtree(workspace.raw("voices"))
    new.unlink()
    voices.run("dvc", "checkout", "data/raw/voices.dvc", "features@new")
    assert new.exists()
    assert list(workspace.raw("voices").rglob("*.wav"))


def test_another_corpus_is_scored_by_the_final_model_and_flagged(copy, tmp_path, corpora):
    copy.run("affetto", "add", "voices", record(tmp_path, speakers=4, takes=1))
    copy.set(evaluations={"outside": {"experiment": "whisper", "clips": "voices"}})
    copy.run("dvc", "repro", "evaluate")
    found = read_json(copy.workspace.evaluation("outside"))
    assert (found["held_out"], found["clips"], len(found["emotions"])) == (False, 16, 4)
    assert found["conditions"]["clean"]["unfamiliar"] > 0.8


def test_with_no_ravdess_the_demo_runs_and_says_so_and_dvc_alone_stops(tmp_path):
    desk = new_workspace(tmp_path).given(RAVDESS="")
    write_presets(desk.workspace, ["compare-svm"])
    with socket.socket() as deaf, edit_params(desk.workspace) as params:
        deaf.bind(("127.0.0.1", 0))
        params["downloads"]["ravdess"]["url"] = f"http://127.0.0.1:{deaf.getsockname()[1]}/r.zip"
    assert "make run RAVDESS=PATH" in stops(desk, "dvc", "repro")
    said = desk.run("affetto", "run", "--or-demo")
    assert "could not be downloaded" in said.splitlines()[0]
    assert "make run RAVDESS=PATH" in said.splitlines()[-1]
    assert "version 1 in MLflow's registry" in said
    assert not (tmp_path / "mlflow.db").exists()
    assert not desk.workspace.metrics("compare-svm").exists()
    demo = Workspace(tmp_path / "workspaces" / "demo")
    assert read_json(demo.bundle("champion") / "bundle.json")["caveats"] == [
        "demo, on generated speech"
    ]
