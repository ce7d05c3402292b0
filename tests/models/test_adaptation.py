from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from affetto.models.adaptation import OffsetModel
from affetto.models.base import Examples, Job
from affetto.models.calibration import CalibratedClassifier, ModelOutputs
from affetto.models.linear_probe import LinearProbe
from affetto.models.transfer import Transfer

MEANS, NOISE = 0.4 * (np.eye(5) - 0.2), 0.12
MODEL = OffsetModel(MEANS, NOISE**2)
PROBE = LinearProbe(kind="probe", ridge=0.5)


def speaker(seed, labels, spread=0.1):
    random = np.random.default_rng(seed)
    offset = random.normal(0, spread, 5)
    return MEANS[labels] + offset + random.normal(0, NOISE, (len(labels), 5))


def right_answers(enrolled, known, tested, spread=0.1):
    """The share before and after adapting, over many speakers."""
    shares = []
    for seed in range(40):
        logits = speaker(seed, np.r_[enrolled, tested], spread)
        labels = enrolled if known else np.full(len(enrolled), -1)
        own, rest = np.split(logits, [len(enrolled)])
        offset = MODEL.offset(own, labels, neutral=0)
        shares.append([np.mean((rest - x).argmax(axis=1) == tested) for x in (0, offset)])
    return np.mean(shares, axis=0)


def test_the_classes_means_are_found_though_speakers_have_different_classes():
    labels = [np.tile([0, 1, 2] if n % 2 else [0, 3, 4], 10) for n in range(60)]
    logits = np.concatenate([speaker(n, own) for n, own in enumerate(labels)])
    found = OffsetModel.fit(logits, np.concatenate(labels), np.repeat(range(60), 30), np.ones(1800))
    np.testing.assert_allclose(found.means, MEANS, atol=0.04)
    assert found.variance == pytest.approx(NOISE**2, rel=0.1)


@pytest.mark.parametrize(
    ("enrolled", "known"), [(np.zeros(3, int), True), (np.arange(20) % 5, False)]
)
def test_neutral_or_unlabelled_clips_take_out_a_voice(enrolled, known):
    before, after = right_answers(enrolled, known, np.arange(50) % 5, spread=0.15)
    assert after > before + 0.05


def test_unlabelled_clips_that_are_nearly_all_neutral_do_no_harm():
    mostly = np.r_[np.zeros(27, int), 1, 2, 3]
    for tested in (mostly, np.arange(50) % 5):
        before, after = right_answers(mostly, False, tested)
        assert after >= before


@pytest.fixture(scope="module")
def calibrated():
    labels = np.arange(2000) % 5
    logits, ood = speaker(0, labels) / 2 + speaker(1, labels * 0) / 2, np.linspace(0.3, 0.6, 2000)
    classifier = CalibratedClassifier(PROBE, {"bias": np.zeros(5)})
    return classifier.calibrated(ModelOutputs(logits, ood), labels, np.arange(2000) // 100)


@given(st.integers(0, 1000), st.floats(0.62, 0.9))
def test_the_less_familiar_a_clip_the_less_sure_the_same_answer(calibrated, seed, score):
    logits = np.repeat(speaker(seed, [2]), 4, axis=0)
    outputs = ModelOutputs(logits, np.array([0.3, 0.55, score, score + 0.1]))
    chances = calibrated.probabilities(outputs)
    top = chances.max(axis=1)
    assert top[0] == top[1] > top[2] > top[3]
    assert len(set(chances.argmax(axis=1))) == 1
    likely = calibrated.likely(chances, calibrated.unfamiliar(outputs))
    assert ((chances * likely).sum(axis=1)[2:] >= 0.9).all()


def test_a_saved_classifier_keeps_its_doubt_and_its_offset_model(calibrated, tmp_path):
    calibrated.save(tmp_path / "weights")
    loaded = CalibratedClassifier.load(PROBE, tmp_path / "weights")
    assert (loaded.doubt, loaded.weights.keys()) == (calibrated.doubt, {"bias"})
    assert loaded.offsets.variance == calibrated.offsets.variance
    np.testing.assert_array_equal(loaded.offsets.means, calibrated.offsets.means)


def clips(seed, count, names, shift=0.0):
    order = ["neutral", "anger", "sadness", "boredom"]
    centres = 0.35 * np.random.default_rng(0).normal(size=(5, 200))
    labels = np.arange(count) % len(names)
    rows = centres[[order.index(names[n]) for n in labels]] + shift * centres[4]
    rows = rows + np.random.default_rng(seed).normal(size=rows.shape)
    inputs = list(rows.astype(np.float32)[:, None])
    return Examples(inputs, labels, np.full(count, ""), len(names), names=names)


def test_a_few_clips_go_further_from_a_model_also_where_the_classes_differ():
    known, own = ("neutral", "anger", "sadness"), ("boredom", "anger", "neutral")
    start = PROBE.fit(Job(clips(1, 900, known), 0)).weights
    few, test = Job(clips(2, 6, own, shift=1), 0), clips(3, 600, own, shift=1)

    def answers(fit):
        return PROBE.logits(fit.weights, test.inputs).argmax(axis=1)

    def transferred(**settings):
        return answers(Transfer(kind="transfer", **settings).fit_from(start, list(known), [few])[0])

    alone, scratch = transferred(learn=False), answers(PROBE.fit(replace(few, seed=1)))
    assert 0 not in alone
    best_other = max(np.mean(x == test.labels) for x in (alone, scratch))
    assert np.mean(transferred() == test.labels) > best_other + 0.03


def test_the_everyday_prior_takes_ordinary_speech_from_the_class_that_it_resembles(tmp_path):
    """The ordinary clips lie halfway between neutral and class 2, and class 4 is far from them."""
    labels, ordinary = np.r_[np.arange(1000) % 5, np.zeros(300, int)], np.arange(1300) >= 1000
    logits = speaker(0, labels, spread=0)
    logits[ordinary] += (MEANS[2] - MEANS[0]) / 2
    outputs, identity = ModelOutputs(logits, np.zeros(1300)), np.eye(5, dtype=np.float32)
    weights = {"weight": identity, "directions": identity, "deviation": np.ones(5, np.float32)}
    weights |= {"bias": np.zeros(5), "mean": np.zeros(5, np.float32)}
    plain = CalibratedClassifier(PROBE, weights).calibrated(outputs, labels)
    plain.with_everyday_prior(outputs, labels, np.ones(1300), ordinary).save(tmp_path / "weights")
    model, inputs = CalibratedClassifier.load(PROBE, tmp_path / "weights"), list(logits[:, None])
    clips, cut = (x.outputs(inputs).logits.argmax(axis=1) for x in (model, model.in_recordings()))
    assert np.mean(clips[ordinary] == 0) < 0.6 and np.mean(cut[ordinary] == 0) > 0.75
    assert np.mean(cut[labels == 4] == 4) > 0.9
    assert model.adapted(inputs[:20]).everyday is None
