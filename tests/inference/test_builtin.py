"""The built-in models as they ship. The first test that predicts downloads their encoder."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from recordings import ANGRY, clip
from ruamel.yaml import YAML
from team_work import record

import affetto
from affetto.distribution import BUILT_IN
from affetto.errors import UserError
from affetto.evaluation.training_record import TrainingRecord
from affetto.features.base import parse_features
from affetto.files import read_json, write_text
from affetto.inference.builtin import TRAINED_ON, built_in_bundle, fingerprint
from affetto.pipeline.workspace import find_bundle
from affetto.recipes import TEMPLATES, preset_recipe

SEVEN = ["neutral", "happiness", "sadness", "anger", "fear", "disgust", "surprise"]


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_head_is_rebuilt_when_its_features_change(name):
    parts = YAML(typ="safe").load_all(TEMPLATES.get_template("_general.yaml").render(tested=[]))
    (entry,) = (part["features"][name] for part in parts if name in part.get("features", ()))
    for features in (parse_features(entry, name), preset_recipe("from-general").features):
        assert fingerprint(features) == read_json(BUILT_IN[name] / TRAINED_ON), "`make general`"


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_head_is_small_and_its_card_has_every_licence(name):
    head = BUILT_IN[name]
    assert sum(file.stat().st_size for file in head.iterdir()) < 3_000_000
    provenance, card = TrainingRecord.read(head).provenance, (head / "README.md").read_text()
    assert (provenance.classes, provenance.protocol) == (SEVEN, "corpora")
    licences = [origin.licence for origin in provenance.origins]
    assert all(licence and licence in card for licence in [*licences, "Apache 2.0"])
    assert any("NC" in licence for licence in licences) == (name == "general")
    trained = {origin.name for origin in provenance.origins}
    assert not trained & {"emotale", "urdu", "turev-db", "tess", "librispeech"}


def test_with_nothing_trained_it_answers_offline_and_without_torch(corpora, tmp_path):
    built_in_bundle("general")
    program = (
        "import sys; sys.modules.update(torch=None, pandas=None, huggingface_hub=None)\n"
        "from affetto.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "predict", clip(corpora, ANGRY), "--format", "json"]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    said = subprocess.run(command, cwd=tmp_path, env=offline, capture_output=True, check=True)
    answer = json.loads(said.stdout)
    assert (answer["emotion"], answer["unfamiliar"]) == ("anger", False)
    assert list(answer["probabilities"]) == SEVEN


def test_the_open_model_shares_the_encoder_and_hears_a_corpus_that_it_never_met(corpora):
    model = affetto.load("general-open")
    assert model.predict(clip(corpora, ANGRY)).emotion == "anger"
    encoders = [built_in_bundle(name) / "encoder.onnx" for name in BUILT_IN]
    assert encoders[0].samefile(encoders[1])


@pytest.mark.parametrize(
    "sign", ["models/other/bundle.json", "models/champion.dvc", ".affetto/written/train@a.json"]
)
def test_it_never_answers_in_place_of_a_workspaces_own_model(sign, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("dvc.yaml", "params.yaml"):
        (tmp_path / name).touch()
    assert find_bundle(None) == built_in_bundle("general")
    write_text(tmp_path / sign, "{}")
    with pytest.raises(UserError):
        find_bundle(None)
    assert find_bundle("general") == built_in_bundle("general")


def test_a_start_that_has_heard_the_speakers_marks_the_score(corpora, tmp_path):
    split, quick = {"folds": 2}, {"inner_folds": 0}
    heard = affetto.Dataset.read(corpora / "slices" / "emodb")
    heard = heard.where(emotion=["anger", "sadness"])
    result = affetto.cross_validate(heard, "from-general", split=split, **quick)
    assert "speakers seen in training" in result.provenance.caveats
    new = affetto.Dataset.read(record(tmp_path, 2, takes=1))
    assert affetto.cross_validate(
        new, "from-general", split=split, **quick
    ).provenance.unseen_speakers
    with pytest.raises(UserError, match="needs that model's features"):
        affetto.cross_validate(new, "from-general", features={"kind": "mfcc"})


@pytest.mark.parametrize(("voices", "kind"), [({}, "new"), ({"voices": "ravdess"}, "known")])
def test_a_users_numbered_speakers_are_not_those_of_the_built_in_models(voices, kind, tmp_path):
    table = pd.read_csv(record(tmp_path, 2, takes=1))
    table["speaker"] = pd.factorize(table["speaker"])[0] + 1
    data = affetto.Dataset.read(table, audio=tmp_path, **voices)
    assert set(TrainingRecord.built_in("general").assign(data.frame, data.origins)["kind"]) == {
        kind
    }
