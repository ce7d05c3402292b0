import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_corpora import cast_of, with_copies

from affetto.errors import UserError
from affetto.evaluation import cross_validation
from affetto.evaluation.cross_validation import examples_of, fit_folds, parse_experiment
from affetto.evaluation.metrics import uar
from affetto.evaluation.protocols import SplitSettings
from affetto.evaluation.search import NestedSearch
from affetto.evaluation.space import Search, candidates
from affetto.evaluation.splits import make_split
from affetto.features.base import parse_features
from affetto.models.base import Compute, Job
from affetto.models.ridge_path import ridge_path

CLASSES = ["sadness", "anger", "fear"]
RIDGES = {"kind": "probe", "ridge": [0.01, 0.1, 1, 10, 100]}
FIVE_LAYERS = {"low": 1, "high": 5}


def experiment_of(model, **entry):
    return parse_experiment({"features": "f", "split": "s", "model": model, **entry}, "x")


def features_of(layers):
    return parse_features({"kind": "whisper", "layers": layers}, "f")


def made(seed=0, layers=5, telling=None, sentences=3, **split):
    """Layers of 8 columns of noise. The `telling` one also holds the class."""
    manifest, rng = cast_of(range(6), CLASSES, sentences), np.random.default_rng(seed)
    plan = make_split(manifest, SplitSettings(clips="c", folds=3, **split), {}).plan(manifest)
    inputs = rng.normal(size=(len(manifest), layers, 8)).astype(np.float32)
    if telling:
        inputs[np.arange(len(inputs)), telling - 1, plan.rows["label"].map(CLASSES.index)] += 3
    return plan, list(inputs.reshape(len(inputs), 1, -1))


def search_of(model, layers, plan, inputs, scratch, **entry):
    parts = experiment_of(model, **entry), features_of(layers), plan, inputs
    return NestedSearch(*parts, scratch, {}, Compute())


def fitted(search):
    return search.fit(lambda fold, curve: None)


def test_on_shuffled_labels_a_search_over_50_settings_scores_at_chance(tmp_path):
    outer, inner = [], []
    for seed in range(6):
        plan, inputs = made(seed, layers=10, telling=2, sentences=4)
        labels = np.random.default_rng(seed).permutation(plan.rows["label"])
        plan = replace(plan, rows=plan.rows.assign(label=labels))
        layers = [[n, n] for n in range(1, 11)]
        search = search_of(RIDGES, layers, plan, inputs, tmp_path / str(seed), search={"folds": 2})
        outer.append(uar(fitted(search).predictions))
        inner += [choice["inner_score"] for choice in search.summary()["chosen"].values()]
    assert len(search.candidates) == 50
    two_errors = 2 * np.sqrt(1 / 3 * 2 / 3 / (6 * len(inputs)))
    assert abs(np.mean(outer) - 1 / 3) < two_errors < np.mean(inner) - 1 / 3


@pytest.mark.parametrize("model", [RIDGES, {"kind": "svm", "c": [0.001, 1]}], ids=["probe", "svm"])
def test_changing_a_test_fold_does_not_change_its_choice(model, tmp_path):
    plan, inputs = made(layers=2, tested=2)
    test = plan.folds[1][1]
    labels = plan.rows["label"].where(~test, np.roll(plan.rows["label"], 1))
    changed = replace(plan, rows=plan.rows.assign(label=labels))
    louder = [row * 3 if tested else row for row, tested in zip(inputs, test, strict=True)]
    before, after = (
        search_of(model, [[1, 1], [2, 2]], *clips, tmp_path / name, bundle=False)
        for name, clips in {"before": (plan, inputs), "after": (changed, louder)}.items()
    )
    assert before.scores[1].equals(after.scores[1])
    assert before.best[1] == after.best[1]
    assert not before.scores[2].equals(after.scores[2])


def test_each_model_is_that_of_a_plain_experiment_with_its_choice(tmp_path):
    plan, inputs = made(telling=4)
    search = search_of(RIDGES, [[1, 2], [4, 4], [5, 5]], plan, inputs, tmp_path, inner_folds=2)
    done, chosen = fitted(search), search.summary()["chosen"]
    assert {tuple(choice["settings"]["layers"]) for choice in chosen.values()} == {(4, 4)}
    for side, choice in chosen.items():
        plain = experiment_of(RIDGES | {"ridge": choice["settings"]["ridge"]}, inner_folds=2)
        own = fit_folds(plain, plan, [x[:, 24:32] for x in inputs], scratch=tmp_path / side)
        a, b = (x.final if side == "bundle" else x.folds[int(side[-1])] for x in (done, own))
        assert a.temperature == b.temperature
        np.testing.assert_array_equal(a.weights["weight"], b.weights["weight"])


@pytest.mark.parametrize("settings", [{}, {"centre_speakers": False}, {"corpus_penalty": 3}])
def test_the_ridge_path_gives_the_logits_of_fitted_probes(settings, monkeypatch):
    monkeypatch.setattr("affetto.models.least_squares.TOLERANCE", 1e-9)
    plan, inputs = made(telling=1)
    rows = plan.rows.assign(corpus=np.where(plan.rows.index < 18, "a", "b"))
    examples = examples_of(replace(plan, rows=rows), CLASSES, inputs, {"a": 0.3})
    train, test = plan.folds[1]
    job, tested = Job(examples[train & (rows.index % 7 > 0)], 0), examples[test].inputs
    probes = [experiment_of({"kind": "probe", "ridge": x, **settings}).model for x in (0.1, 5)]
    logits = [probe.logits(probe.fit(job).weights, tested) for probe in probes]
    np.testing.assert_allclose(ridge_path(probes[0], job, tested, [0.1, 5]), logits, atol=1e-3)


def test_a_search_that_was_cut_short_goes_on_to_the_same_result(tmp_path, monkeypatch):
    plan, inputs = made(layers=1, telling=1)
    model, fit, calls = {"kind": "probe", "balanced": [True, False]}, cross_validation._fit, []

    def run(name, stop=0):
        def counted(tasks):
            calls.append(tasks)
            if len(calls) == stop:
                raise KeyboardInterrupt
            return fit(tasks)

        calls.clear()
        monkeypatch.setattr(cross_validation, "_fit", counted)
        return fitted(search_of(model, [1, 1], plan, inputs, tmp_path / name)).predictions

    whole, fits = run("whole"), len(calls)
    with pytest.raises(KeyboardInterrupt):
        run("cut", stop=2)
    pd.testing.assert_frame_equal(run("cut"), whole, check_exact=True)
    assert len(calls) == fits - 1


def test_a_network_that_diverges_only_loses(tmp_path):
    plan, inputs = made(layers=1, telling=1, tested=1)
    model = {"kind": "cnn", "filters": 4, "epochs": 2, "learning_rate": [1e30, 0.01]}
    entry = {"bundle": False, "search": {"folds": 2}}
    search = search_of(model, [1, 1], plan, [x.repeat(9, 0) for x in inputs], tmp_path, **entry)
    details = fitted(search).fits[1].details
    assert details["chosen"] == {"learning_rate": 0.01}
    assert details["trials"][0]["inner_score"] is None


def test_a_setting_that_is_a_list_is_searched_only_as_a_list_of_lists():
    assert experiment_of({"kind": "head", "betas": [0.8, 0.9], "ridge": [8]}).space == {}
    betas = [[0.8, 0.9], [0.5, 0.9]]
    assert experiment_of({"kind": "head", "betas": betas}).space == {"betas": betas}
    assert len(features_of(FIVE_LAYERS).layer_choices) == 15
    assert features_of([[2, 3]]) == features_of([2, 3])


def test_ranges_are_drawn_by_the_seed_in_the_type_of_their_setting():
    ranges = {"ridge": {"low": 1, "high": 1000, "log": True}, "epochs": {"low": 1, "high": 3}}
    space = json.loads(json.dumps(experiment_of({"kind": "head", **ranges}).space))
    drawn = [candidates(space, Search(trials=200), seed) for seed in (0, 0, 1)]
    assert drawn[0] == drawn[1] != drawn[2]
    table = pd.DataFrame(drawn[0])
    assert set(table["epochs"]) == {1, 2, 3}
    assert table["ridge"].between(1, 1000).all() and (table["ridge"] % 1).any()
    assert 15 < table["ridge"].median() < 60


@pytest.mark.parametrize(
    ("model", "entry", "words"),
    [
        ({"ridge": [1, -1]}, {}, "x.model.ridge: Input should be greater"),
        ({"ridge": []}, {}, "x.model.ridge: the list is empty"),
        ({"ridge": {"low": 0, "high": 1, "log": True}}, {}, "more than 0"),
        ({"ridge": {"low": 0, "hihg": 1}}, {}, 'Did you mean "high"'),
        ({"balanced": {"low": 0, "high": 1}}, {}, "only a number can have a range"),
        ({"kind": "transfer", "start": ["general", "general-open"]}, {}, "cannot be searched"),
        ({}, {"seed": [0, 0]}, "none twice"),
        ({}, {"search": {"folds": 1}}, "x.search.folds"),
    ],
)
def test_faults_are_found_as_the_settings_are_read(model, entry, words):
    with pytest.raises(UserError, match=words):
        experiment_of({"kind": "probe"} | model, **entry)


@pytest.mark.parametrize(
    "layers", [[[3, 2], [1, 4]], [[1, 2], 3], {"low": 0, "high": 2}, [1, 2, 3]]
)
def test_faulty_layers_are_refused(layers):
    with pytest.raises(UserError, match="layers"):
        features_of(layers)


@pytest.mark.parametrize("task", [{}, {"target": "rating"}])
@pytest.mark.parametrize(
    "split",
    [
        {"protocol": "given", "column": "part"},
        {"protocol": "corpora"},
        {"train_on": {"sentence": "s0"}, "test_on": {"sentence": "s1"}, "folds": 2},
    ],
)
def test_under_any_split_no_label_outside_its_training_side_moves_a_fold(split, task, tmp_path):
    clips, rng = cast_of(range(6), CLASSES), np.random.default_rng(0)
    third = clips["speaker"].astype(int) % 3
    clips["corpus"], clips["part"] = third.astype(str), np.where(third, "train", "test")
    manifest = with_copies(clips.assign(rating=rng.uniform(1, 5, len(clips)).astype(str)), 1)
    plan = make_split(manifest, SplitSettings(clips="c", **split, **task), {}).plan(manifest)
    inputs = list(rng.normal(size=(len(plan.rows), 1, 8)).astype(np.float32))
    others, rows = ~plan.folds[1][0], plan.rows.copy()
    rows.loc[others, "label"] = rng.permutation(rows["label"][others].to_numpy())
    found = []
    for name, own in {"a": plan, "b": replace(plan, rows=rows)}.items():
        entry = {"inner_folds": 2, "search": {"folds": 2}, "bundle": False}
        search = search_of(RIDGES, [1, 1], own, inputs, tmp_path / name, **entry)
        answers = fitted(search).predictions.query("fold == 1")["predicted"]
        found.append((list(search.scores[1]), list(answers)))
    assert found[0] == found[1]
