from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_results import make_result
from scipy.stats import ttest_rel

from affetto.evaluation.comparison import compare, paired_difference
from affetto.evaluation.measures import UAR, Measure
from affetto.evaluation.metrics import uar_by


def uneven(name, shift=0.0, **record):
    return make_result(name, lambda row: 0.5 + shift * (row["number"] % 4), **record)


def changed(result, **columns):
    return replace(result, predictions=result.predictions.assign(**columns))


def simulated(rng, sizes, gain=0.0, spread=0.6):
    """Two models' answers. Each suits some speakers better than others, by `spread` in logits."""
    speaker = np.repeat(np.arange(len(sizes)), sizes)
    label = rng.choice(4, len(speaker), p=[0.4, 0.3, 0.2, 0.1])
    ease = 0.7 + rng.normal(0, 0.6, len(sizes))[speaker] + rng.logistic(size=len(speaker))
    a, b = (
        ease + own + rng.normal(0, spread, len(sizes))[speaker] + rng.normal(size=len(speaker)) > 0
        for own in (gain, 0)
    )
    answers = {"predicted": np.where(a, label, -1), "old_predicted": np.where(b, label, -1)}
    return pd.DataFrame({"label": label, **answers}), pd.Series(speaker)


def share_found(trials, sizes, **models):
    rng = np.random.default_rng(0)
    figures = [paired_difference(UAR, *simulated(rng, sizes, **models)) for _ in range(trials)]
    _, low, high, p = np.transpose(figures)
    assert list(p < 0.05) == list((low > 0) | (high < 0))
    return np.mean(p < 0.05)


@pytest.mark.parametrize("sizes", [[60] * 6, [20, 40, 80] * 4, [60] * 24], ids=len)
def test_equal_models_differ_about_one_time_in_twenty(sizes):
    assert 0.025 < share_found(800, sizes) < 0.07


def test_one_speaker_with_most_of_the_clips_brings_no_more_false_differences():
    assert share_found(300, [10, 10, 20, 30, 60, 200]) < 0.05


def test_a_better_model_is_found():
    assert share_found(50, [60] * 24, gain=0.8) > 0.8


def test_balanced_speakers_give_the_paired_t_test_whatever_the_order_of_the_rows():
    a, b = uneven("a", 0.1), uneven("b")
    found = compare(a, replace(b, predictions=b.predictions[::-1]))
    test = ttest_rel(*(list(uar_by(x.predictions, "speaker").values()) for x in (a, b)))
    assert found.difference == pytest.approx(a.metrics["uar"] - b.metrics["uar"])
    assert (found.low, found.high) == pytest.approx(tuple(test.confidence_interval()))
    assert (found.p_value, found.units) == (pytest.approx(test.pvalue), 12)
    assert compare(b, a).high == pytest.approx(-found.low)


def test_a_result_does_not_differ_from_itself():
    found = compare(*[uneven("a", 0.1)] * 2)
    assert (found.difference, found.low, found.high, found.p_value) == (0, 0, 0, 1)


def test_three_speakers_who_each_gain_one_clip_prove_nothing():
    b = uneven("b", speakers=range(3))
    rows = b.predictions
    gained = rows["predicted"].mask(rows["clip"].str.endswith("anger9.wav"), "anger")
    assert compare(changed(b, predicted=gained), b).p_value > 0.05


def test_any_score_of_sums_can_be_compared():
    rng = np.random.default_rng(0)
    pairs = pd.DataFrame(rng.normal(size=(30, 3)), columns=["label", "predicted", "old_predicted"])

    def terms(rows):
        return np.c_[(rows["label"] - rows["predicted"]) ** 2, np.ones(len(rows))]

    mse = Measure("mse", terms, lambda sums: sums[:, 0] / sums[:, 1], np.inf)
    errors = [(pairs["label"] - pairs[side]) ** 2 for side in ("predicted", "old_predicted")]
    *_, p = paired_difference(mse, pairs, pairs.index.to_series())
    assert p == pytest.approx(ttest_rel(*errors).pvalue)


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (lambda b: uneven("b", speakers=range(11)), "a on 480 and b on 440, with 440 in common"),
        (lambda b: changed(b, label=np.roll(b.predictions["label"], 1)), "other labels for 48"),
        (lambda b: changed(b, speaker=""), "which clips are by one speaker"),
        (lambda b: uneven("b", classes=["anger", "fear"]), "only b has fear"),
        (lambda b: uneven("b", protocol="clips"), "speakers and clips"),
        (lambda b: uneven("b", protocol="leaky-select-first"), "b has a leaky protocol"),
    ],
)
def test_results_that_are_not_comparable_get_a_reason_and_no_figure(other, reason):
    found = compare(uneven("a"), other(uneven("b")))
    assert reason in " ".join(found.reasons)
    assert (found.comparable, found.difference, found.low, found.p_value) == (False, *[None] * 3)


def test_a_finished_model_is_comparable_however_it_was_cross_validated():
    outside = changed(uneven("a", protocol="corpora"), fold=0)
    assert compare(outside, uneven("b")).comparable
    assert not compare(outside, uneven("b", protocol="clips")).comparable


def test_without_speakers_clips_are_paired_and_that_is_said():
    found = compare(*(changed(uneven("x", shift), speaker="") for shift in (0, 0.1)))
    assert (found.units, found.unit) == (480, "clips")
    assert "these voices alone" in repr(found)
