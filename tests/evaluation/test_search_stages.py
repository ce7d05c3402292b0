"""A searched experiment with several seeds, through the stages and from its stored recipe."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_corpora import bare_workspace, write_sounds
from made_encoders import make_encoder

import affetto
from affetto.api import train
from affetto.data.dataset import decode_clip
from affetto.evaluation.experiment import Recipe
from affetto.files import read_csv, read_json
from affetto.mlops.gate import same_recipe
from affetto.mlops.runs import ensure_run
from affetto.mlops.store import open_store
from affetto.pipeline import stages
from affetto.pipeline.results import read_result
from affetto.reporting.choices import choice_lines, seed_spread


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    root = tmp_path_factory.mktemp("searched")
    make_encoder(root / "encoder", "whisper")
    encoder = {"kind": "whisper", "encoder": str(root / "encoder"), "layers": [[1, 1], [2, 2]]}
    model = {"kind": "probe", "ridge": {"low": 0.01, "high": 10, "log": True}}
    entry = {"features": "x", "split": "x", "seed": [3, 2], "search": {"trials": 3}, "model": model}
    workspace = bare_workspace(
        root / "workspace",
        corpora={"own": {"raw": "own", "kind": "table", "table": "labels.csv"}},
        splits={"x": {"clips": "own", "folds": 2}},
        features={"x": {"clips": "own", **encoder}},
        experiments={"x": entry},
        evaluations={"x": {"experiment": "x", "clips": "own", "adapt_on": 2}},
    )
    rows = [(f"{n}.wav", f"s{n % 4}", ["anger", "fear"][n // 4 % 2]) for n in range(32)]
    write_sounds(workspace.raw("own"), [row[0] for row in rows], 0.3)
    table = pd.DataFrame(rows, columns=["path", "speaker", "emotion"])
    table.to_csv(workspace.raw("own") / "labels.csv", index=False)
    stages.prepare(workspace, "own")
    for stage in (stages.split, stages.features, stages.train, stages.evaluate):
        stage(workspace, "x")
    return workspace


def retrained(workspace, **changes):
    recipe = Recipe.of(read_result(workspace, "x").provenance, bundle=True)
    recipe = replace(recipe, experiment=recipe.experiment.model_copy(update=changes))
    return train(stages.load_clips(workspace, "own"), recipe, workspace.cache).result


def test_the_stored_models_of_the_folds_answer_as_they_did_and_adapt(workspace):
    again, first = read_csv(workspace.evaluated("x"), []), read_result(workspace, "x").predictions
    np.testing.assert_allclose(again["p_anger"], first["p_anger"], atol=1e-5)
    assert "mixed" in read_json(workspace.evaluation("x"))["adaptation"]


def test_the_stored_recipe_repeats_the_search(workspace):
    stored, again = read_result(workspace, "x"), retrained(workspace)
    assert again.details == stored.details
    assert again.metrics["seeds"] == stored.metrics["seeds"]
    assert same_recipe(again.provenance, stored.provenance)
    parameters = stored.provenance.parameters
    span = parameters | {"features": parameters["features"] | {"layers": [1, 2]}}
    assert not same_recipe(
        stored.provenance.model_copy(update={"parameters": span}), again.provenance
    )


def test_each_seed_scores_as_it_would_alone_and_the_first_is_the_result(workspace):
    metrics = read_result(workspace, "x").metrics
    alone = {str(n): retrained(workspace, seed=n, seeds=()).metrics["uar"] for n in (3, 2)}
    assert metrics["seeds"]["scores"] == alone and alone["2"] != alone["3"] == metrics["uar"]
    assert metrics["seeds"]["sd"] == pytest.approx(np.std([*alone.values()], ddof=1))
    assert sum("layers [" in line for line in choice_lines(metrics)) == 3


def test_a_seed_that_changes_nothing_is_said_to(workspace):
    data = affetto.Dataset.read(workspace.raw("own") / "labels.csv")
    features = {"encoder": str(workspace.root.with_name("encoder")), "layers": [1, 2]}
    result = affetto.cross_validate(data, "whisper-base", features=features, seeds=range(2))
    assert seed_spread(result.metrics) == "the same answers with all 2 seeds"
    assert "search" not in result.metrics | result.provenance.parameters


def test_the_bundle_predicts_with_just_the_chosen_layers(workspace):
    chosen = read_result(workspace, "x").metrics["search"]["chosen"]["bundle"]["settings"]
    about = read_json(workspace.bundle("x") / "bundle.json")
    assert chosen == {"layers": about["features"]["layers"], "ridge": about["model"]["ridge"]}
    model, data = affetto.load(workspace.bundle("x")), stages.load_clips(workspace, "own")
    arrays = stages.FeatureSet.load(workspace.features("x"), workspace.corpora).arrays
    sound = decode_clip(next(iter(data.pending_clips(data.frame[:1]))))
    part = np.hsplit(arrays[data.frame["audio"][0]], 2)[chosen["layers"][0] - 1]
    np.testing.assert_allclose(model.bundle.features([sound])[0], part, atol=1e-3)
    assert model.classifier.outputs([part]).logits.shape == (1, 2)


def test_mlflow_has_the_choices_and_the_spread(workspace):
    result = read_result(workspace, "x")
    with open_store(workspace) as store:
        run = ensure_run(store, result, workspace.root / "no bundle", {})
        files = [file.path for file in store.client.list_artifacts(run.info.run_id)]
    assert run.data.metrics["seeds.sd"] == result.metrics["seeds"]["sd"]
    ridge = result.details[0]["chosen"]["ridge"]
    assert run.data.tags["chosen.fold_1"].endswith(f"ridge {ridge}") and "search.json" in files
