"""Regression and raters' votes through the one loop, on made features."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from affetto import models
from affetto.config import parse_kind
from affetto.data.raters import ratings, single_ratings
from affetto.errors import UserError
from affetto.evaluation.agreement import rating_agreement, vote_agreement
from affetto.evaluation.concordance import ccc_interval
from affetto.evaluation.cross_validation import examples_of, fit_folds, parse_experiment
from affetto.evaluation.measures import CCC
from affetto.evaluation.protocols import SplitSettings
from affetto.evaluation.search import NestedSearch
from affetto.evaluation.splits import make_split
from affetto.features.base import parse_features
from affetto.models.base import Compute, Examples, Job
from affetto.models.calibration import CalibratedRegressor
from affetto.recipes import render_preset

CNN = {"kind": "cnn", "filters": 8, "depth": 1, "epochs": 8, "learning_rate": 0.03, "dropout": 0}


def corpus(speakers=12, clips=40, **columns):
    """Ratings around 50, which a few of the features tell, under each speaker's own offset."""
    rng, count = np.random.default_rng(0), speakers * clips
    names, speaker = [f"{n:04}" for n in range(count)], np.arange(count) // clips
    level = rng.normal(size=count)
    rows = rng.normal(size=(count, 12)) + 0.3 * rng.normal(size=(speakers, 12))[speaker]
    rows[:, :4] += 1.5 * level[:, None]
    frame = pd.DataFrame(dict.fromkeys(["clip", "audio", "recording", "source"], names))
    frame = frame.assign(corpus="made", speaker=speaker.astype(str), gender="", sentence="")
    frame = frame.assign(
        **{"emotion": "", "arousal": (50 + 10 * level).round(2).astype(str)} | columns
    )
    return frame, list(rows[:, None].astype(np.float32))


def plan_of(frame, **settings):
    split = make_split(frame, SplitSettings(clips="made", folds=3, **settings), {})
    return split.plan(frame)


def experiment(model, inner_folds=3):
    entry = {"features": "", "split": "", "model": model, "inner_folds": inner_folds}
    return parse_experiment(entry, "")


def test_ccc_is_lins_coefficient():
    x, y = np.random.default_rng(0).normal(size=(2, 50))
    y = 0.5 * (x + y) + 1
    lin = 2 * np.cov(x, y, ddof=0)[0, 1] / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)
    assert CCC.of(pd.DataFrame({"label": x, "predicted": y})) == pytest.approx(lin)
    assert CCC.of(pd.DataFrame({"label": [3.0] * 4, "predicted": 3.0})) == 0


def test_the_interval_of_ccc_holds_the_truth_where_speakers_differ():
    rng, speaker, held = np.random.default_rng(0), np.arange(240) // 20, []
    rows = pd.DataFrame({"speaker": speaker.astype(str), "clip": np.arange(240).astype(str)})
    for _ in range(150):
        x = rng.normal(size=240)
        y = x + 0.5 * rng.normal(size=12)[speaker] + 0.5 * rng.normal(size=240)
        low, high = ccc_interval(rows.assign(label=x, predicted=y))
        held.append(low < 0.8 < high)
    assert 0.88 < np.mean(held) < 0.99


@pytest.mark.parametrize("model", [{"kind": "probe"}, {"kind": "svm"}, {"kind": "head"}, CNN])
def test_every_model_learns_ratings_in_their_own_units(model):
    frame, inputs = corpus(6)
    model = parse_kind(
        models.KINDS, model | ({"ridge": 0.1} if "head" in model.values() else {}), ""
    )
    examples = examples_of(plan_of(frame, target="arousal"), model, inputs, {})
    train = np.arange(len(frame)) < 160
    values = model.logits(model.fit(Job(examples[train], 0)).weights, inputs[160:])
    assert CCC.of(pd.DataFrame({"label": examples.labels[160:], "predicted": values[:, 0]})) > 0.7


def test_held_out_speakers_undo_the_shrinkage_and_give_intervals_that_hold(tmp_path):
    frame, inputs = corpus()
    plan, probe = plan_of(frame, target="arousal"), {"kind": "probe", "ridge": 200}
    done = fit_folds(experiment(probe), plan, inputs, scratch=tmp_path)
    metrics, rows = plan.task.metrics(done.predictions), done.predictions
    assert rows["predicted"].std() == pytest.approx(rows["label"].std(), rel=0.1)
    assert metrics["ccc"] > 0.85
    assert 0.86 < metrics["coverage"] < 0.94
    done.final.save(tmp_path / "weights")
    loaded = CalibratedRegressor.load(done.final.model, tmp_path / "weights")
    ours, theirs = (x.intervals(x.values(x.outputs(inputs))) for x in (loaded, done.final))
    assert np.array_equal(ours, theirs)


def test_a_folds_test_ratings_change_neither_its_values_nor_its_intervals(tmp_path):
    frame, inputs = corpus()
    plan, probe = plan_of(frame, target="arousal"), experiment({"kind": "probe"})
    test = plan.folds[1][1]
    spoilt = replace(plan, rows=plan.rows.assign(label=plan.rows["label"].mask(test, -900.0)))
    before, after = (
        fit_folds(probe, own, inputs, scratch=tmp_path / name).predictions[test].filter(like="pred")
        for name, own in (("before", plan), ("after", spoilt))
    )
    assert before.shape[1] == 3
    assert np.allclose(before, after, atol=1e-3)


def test_a_search_picks_by_the_ccc_of_inner_folds(tmp_path):
    frame, inputs = corpus()
    plan, probes = plan_of(frame, target="arousal"), experiment({"kind": "probe", "ridge": [1, 99]})
    features = parse_features({"kind": "mfcc"}, "")
    search = NestedSearch(probes, features, plan, inputs, tmp_path, {}, Compute())
    assert search.scores.stack().between(0.8, 1).all()
    assert CCC.of(search.fit(lambda *_: None).predictions) > 0.85


def test_blanks_are_left_out_and_decimal_commas_are_read():
    frame, _ = corpus(4, 2, arousal=["3,5", "", "NA", " 2 ", "-1.5", "1|2", "n/a", "4"])
    split = make_split(frame, SplitSettings(clips="made", target="arousal"), {})
    assert split.plan(frame).rows["label"].tolist() == [3.5, 2, -1.5, 1.5, 4]
    assert split.notes == ["Clips left out, as their arousal is blank: 3."]


@pytest.mark.parametrize(
    ("cells", "target", "words"),
    [
        (["1", "high", "2", "3"], "arousal", "'high', first for the clip 0001"),
        (["1", "1", "", "1"], "arousal", "only the value 1"),
        (["1", "2", "3", "4"], "arosal", 'Did you mean "arousal"'),
        (["1", "2", "3", "4"], "", "name it with --target"),
    ],
)
def test_a_column_that_cannot_be_learnt_is_refused_by_name(cells, target, words):
    with pytest.raises(UserError, match=words):
        plan_of(corpus(2, 2, arousal=cells)[0], target=target)


@pytest.mark.parametrize("preset", ["from-general", "costantini"])
def test_a_preset_that_needs_classes_refuses_a_target(preset):
    with pytest.raises(UserError, match="cannot learn arousal"):
        render_preset(preset, "mine", "table", "arousal")


def test_votes_become_shares_under_the_splits_map():
    votes = ["anger angry disgust fear", "very calm|anger", "fear", "very calm"] * 2
    emotions = ["anger", "very calm"] * 4
    frame, inputs = corpus(4, 2, emotion=emotions, votes=votes)
    plan = plan_of(frame, map={"disgust": "very calm"})
    soft = parse_kind(models.KINDS, {"kind": "probe", "soft_labels": True}, "")
    shares = examples_of(plan, soft, inputs, {}).votes
    assert np.allclose(shares[:4], [[2 / 3, 1 / 3], [0.5, 0.5], [1, 0], [0, 1]])
    with pytest.raises(UserError, match="needs raters' votes"):
        examples_of(plan_of(frame.drop(columns="votes")), soft, inputs, {})


@pytest.mark.parametrize("model", [{"kind": "probe"}, {"kind": "head"}, CNN])
@pytest.mark.parametrize("by", ["votes", "weights"])
def test_a_model_follows_the_votes_or_the_weights_against_most_labels(model, by):
    truth, flipped = np.arange(120) % 2, np.arange(120) % 6 < 4
    inputs = list(np.random.default_rng(0).normal(2 * truth[:, None, None], 0.5, (120, 1, 4)))
    more = {"votes": 0.1 + 0.8 * np.eye(2)[truth], "weights": np.where(flipped, 0.02, 1)}
    examples = Examples(inputs, truth ^ flipped, np.zeros(120, str), 2, **{by: more[by]})
    model = parse_kind(models.KINDS, model | {"soft_labels": by == "votes"}, "")
    answers = model.logits(model.fit(Job(examples, 0)).weights, inputs).argmax(axis=1)
    assert np.mean(answers == truth) > 0.9


def test_agreement_sets_raters_and_model_against_the_same_others():
    counts = np.array([[3, 0], [1, 2], [0, 2], [1, 0]])
    found = vote_agreement(counts, np.array([0, 0, 1, 1]))
    alpha = 1 - (2 / 8) / (2 * 4 * 4 / (8 * 7))
    assert found == pytest.approx({"agreement": 7 / 9, "model": 7 / 9, "alpha": alpha, "clips": 3})
    rng = np.random.default_rng(0)
    truth = rng.normal(size=5000)
    found = rating_agreement(truth[:, None] + rng.normal(size=(5000, 2)), truth)
    wanted = {"agreement": 0.5, "model": 2 / 3, "alpha": 0.5, "clips": 5000}
    assert found == pytest.approx(wanted, abs=0.03)


def test_columns_are_single_raters_only_if_their_mean_is_the_target():
    columns = {"arousal": ["2", "4"], "arousal_ann": ["1", "4"], "arousal_bo": ["3", ""]}
    frame = corpus(1, 2, **columns)[0]
    means = ratings(frame, "arousal", "made")
    assert single_ratings(frame, "arousal", means).shape == (2, 2)
    assert single_ratings(frame.assign(arousal_bo="0.3"), "arousal", means) is None
