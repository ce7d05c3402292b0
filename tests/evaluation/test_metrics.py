import numpy as np
import pytest
from made_results import make_result
from scipy.stats import binomtest

from affetto.evaluation.metrics import (
    compute_metrics,
    resampled_uar,
    scores_by,
    uar_interval,
    with_columns,
)


@pytest.mark.parametrize("speakers", [1, 2, 3])
def test_a_few_speakers_who_score_alike_do_not_make_a_score_certain(speakers):
    rows = make_result(speakers=range(speakers)).predictions
    binomial = np.sqrt(0.7 * 0.3 / len(rows))
    assert resampled_uar(rows).std() == pytest.approx(binomial, rel=0.15)


@pytest.mark.parametrize("speakers", [1, 2, 3])
def test_one_more_right_clip_for_each_of_a_few_speakers_may_be_luck(speakers):
    old = make_result(speakers=range(speakers)).predictions
    mended = old["clip"].str.endswith("anger9.wav")
    new = old.assign(predicted=old["predicted"].mask(mended, "anger"))
    gains = resampled_uar(new) - resampled_uar(old.sample(frac=1, random_state=0))
    assert gains.min() == 0
    assert np.mean(gains > 0) < 0.97


@pytest.mark.parametrize("right", [0, 1])
def test_a_tiny_sample_that_is_all_right_or_all_wrong_has_wilsons_interval(right):
    rows = make_result(right=right, speakers=range(3)).predictions[::10]
    wilson = binomtest(12 * right, 12).proportion_ci(method="wilson")
    assert uar_interval(rows) == pytest.approx(wilson, abs=1e-4)


def test_speakers_who_differ_widen_the_interval():
    alike, varied = (make_result(right=r) for r in (0.6, lambda row: 0.3 + 0.6 * (row.number % 2)))
    assert varied.metrics["uar_low"] < alike.metrics["uar_low"] - 0.1


@pytest.mark.parametrize("speakers", [1, 3, 12])
def test_the_quick_interval_is_that_of_the_full_bootstrap(speakers):
    result = make_result(right=lambda row: 0.4 + row["number"] % 3 / 4, speakers=range(speakers))
    rows = result.predictions
    assert uar_interval(rows, quick=True) == pytest.approx(uar_interval(rows), abs=0.02)


def test_corpora_are_scored_apart_and_one_of_a_single_class_is_not_in_their_mean():
    rows = make_result(right=lambda row: [0.2, 0.6, 0.6, 1][row["number"] % 4]).predictions
    clips = rows[["clip"]].assign(
        corpus=[["a", "b", "b", "read"][int(x) % 4] for x in rows["speaker"]]
    )
    rows = rows[(clips["corpus"] != "read") | (rows["label"] == "neutral")]
    metrics = compute_metrics(with_columns(rows, clips[::-1]))
    corpora = metrics["by"]["corpus"]
    assert [own["uar"] for own in corpora.values()] == pytest.approx([0.2, 0.6, 1])
    assert (corpora["read"]["clips"], corpora["read"]["recall"]) == (30, {"neutral": 1})
    assert corpora["b"]["uar_low"] < 0.6 < corpora["b"]["uar_high"]
    assert metrics["uar_mean_of_corpora"] == pytest.approx(0.4)
    assert metrics["confidence"] == pytest.approx(0.7)


def test_many_numbers_are_binned_and_no_column_passes_for_one_of_the_predictions():
    rows = make_result(speakers=range(14)).predictions
    ages = [*map(str, range(5, 17)), "unknown", ""]
    clips = rows[["clip", "speaker"]].assign(corpus="own", label="x", p_anger="9")
    clips["age"] = [ages[int(speaker)] for speaker in rows["speaker"]]
    by = ["age", "speaker", "label", "p_anger"]
    metrics = compute_metrics(with_columns(rows, clips, by), by)
    scores = metrics.pop("by")
    assert list(scores["age"]) == ["5 to 7", "8 to 10", "11 to 13", "14 to 16", "unknown"]
    assert (len(scores["speaker"]), list(scores["label"])) == (14, ["x"])
    assert metrics == compute_metrics(rows)


def test_bins_of_long_numbers_keep_their_digits():
    rows = make_result().predictions[:40].assign(time=[str(10**12 + n) for n in range(40)])
    found = scores_by(rows, "time")
    assert [own["clips"] for own in found.values()] == [10] * 4
    assert next(iter(found)) == "1000000000000 to 1000000000009"
