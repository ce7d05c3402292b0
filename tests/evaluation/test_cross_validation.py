from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from affetto.data.manifest import COLUMNS
from affetto.evaluation.cross_validation import Experiment, fit_folds, inner_folds
from affetto.evaluation.protocols import SplitSettings
from affetto.evaluation.splits import make_split
from affetto.models.base import Examples, Job
from affetto.models.calibration import CalibratedClassifier, ModelOutputs
from affetto.models.cnn import Cnn
from affetto.models.linear_probe import Head, LinearProbe
from affetto.models.svm import Svm

EMOTIONS = ["neutral", "happiness", "sadness", "anger"]
HEAD = Head(kind="head", epochs=3, batch_size=16)
PROBE, CNN = LinearProbe(kind="probe"), Cnn(kind="cnn", filters=8, epochs=2)
MODELS = [HEAD, CNN, Svm(kind="svm", discretise=True, select=True), PROBE]


def corpus(speakers=6, takes=4, width=24, voices=1.0):
    """Clips with one copy each, whose frames are their emotion, their voice and noise."""
    random = np.random.default_rng(0)
    emotions, rows, inputs = random.normal(size=(4, width)), [], []
    for speaker, voice in enumerate(voices * random.normal(size=(speakers, width))):
        for emotion, take in np.ndindex(4, takes):
            source = f"{speaker}-{emotion}-{take}"
            for clip in (source, f"{source}~1"):
                names = {"clip": clip, "audio": clip, "source": source, "recording": source}
                rows.append(names | {"speaker": str(speaker), "emotion": EMOTIONS[emotion]})
                frames = emotions[emotion] + voice + random.normal(size=(9, width))
                inputs.append(frames.astype(np.float32))
    return pd.DataFrame(rows).reindex(columns=list(COLUMNS), fill_value=""), inputs


def plan_of(manifest, **settings):
    return make_split(manifest, SplitSettings(clips="c", folds=3, **settings), {}).plan(manifest)


def run(model, plan, inputs, scratch):
    experiment = Experiment(features="f", split="s", model=model, inner_folds=2)
    return fit_folds(experiment, plan, inputs, scratch=scratch)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.kind)
def test_changing_a_test_fold_changes_nothing_that_was_fitted_for_it(model, tmp_path):
    manifest, inputs = corpus()
    plan = plan_of(manifest, tested=2)
    unseen = ~plan.folds[1][0]
    labels = plan.rows["label"].where(~unseen, np.roll(plan.rows["label"], 8))
    louder = [frames * 3 if test else frames for frames, test in zip(inputs, unseen, strict=True)]
    before = run(model, plan, inputs, tmp_path / "before")
    after = run(
        model, replace(plan, rows=plan.rows.assign(label=labels)), louder, tmp_path / "after"
    )

    def learnt(outcome, fold):
        outcome.folds[fold].save(tmp_path / "fit")
        return (tmp_path / "fit").read_bytes()

    assert learnt(before, 1) == learnt(after, 1)
    assert learnt(before, 2) != learnt(after, 2)


@pytest.mark.parametrize("model", [CNN, PROBE], ids=lambda model: model.kind)
def test_fits_follow_the_seed_alone_and_change_no_global_state(model, tmp_path, monkeypatch):
    def state():
        pools = [pool["num_threads"] for pool in threadpool_info()]
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
        return pools, torch.get_num_threads(), generators

    manifest, inputs = corpus()
    plan, tables = plan_of(manifest, tested=1), []
    for cores in (1, 3):
        monkeypatch.setattr("affetto.parallel.cores", lambda cores=cores: cores)
        torch.rand(1)
        with threadpool_limits(2):
            before = state()
            tables.append(run(model, plan, inputs, tmp_path / str(cores)).predictions)
            assert state() == before
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_inner_folds_part_the_training_speakers_and_hold_out_no_copy():
    plan = plan_of(corpus()[0])
    rows, (train, _) = plan.rows, plan.folds[1]
    sides = inner_folds(rows, train, 3, 0)
    assert len(sides) == 3
    for rest, held in sides:
        assert not ((rest | held) & ~train).any()
        assert not set(rows["speaker"][rest]) & set(rows["speaker"][held])
        assert (rows["clip"] == rows["source"])[held].all()


def test_a_leaky_protocol_fits_no_final_model(tmp_path):
    manifest, inputs = corpus()
    plan = plan_of(manifest, protocol="leaky-select-first")
    assert run(MODELS[2], plan, inputs, tmp_path).final is None


def test_finished_fits_are_not_done_again(tmp_path, monkeypatch):
    manifest, inputs = corpus()
    first = run(MODELS[2], plan_of(manifest), inputs, tmp_path)
    monkeypatch.setattr(Svm, "fit", None)
    again = run(MODELS[2], plan_of(manifest), inputs, tmp_path)
    pd.testing.assert_frame_equal(first.predictions, again.predictions)


def test_calibration_finds_the_true_temperature_and_a_set_that_covers_nine_in_ten():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(8000, 4))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    known, new = (ModelOutputs(half / 10, random.random(4000)) for half in np.split(logits, 2))
    fitted = CalibratedClassifier(HEAD, {}).calibrated(known, labels[:4000])
    assert fitted.temperature == pytest.approx(0.1, rel=0.08)
    covered = fitted.likely(fitted.probabilities(new))[np.arange(4000), labels[4000:]]
    assert covered.mean() == pytest.approx(0.9, abs=0.02)
    assert fitted.unfamiliar(new).mean() == pytest.approx(0.03, abs=0.015)


@pytest.fixture(scope="module", params=[HEAD.model_copy(update={"epochs": 10}), PROBE])
def head(request):
    manifest, inputs = corpus(speakers=10, voices=0.3)
    labels = manifest["emotion"].map(EMOTIONS.index).to_numpy()
    examples = Examples(inputs, labels, manifest["speaker"].to_numpy(), 4)
    stranger = examples.speakers == "9"
    weights = request.param.fit(Job(examples[~stranger], 0)).weights
    return CalibratedClassifier(request.param, weights, temperature=0.1), examples[stranger]


def accuracy(fitted, inputs, labels):
    return np.mean(fitted.outputs(inputs).logits.argmax(axis=1) == labels)


def test_adapting_takes_out_a_voice_that_sounds_like_an_emotion(head):
    fitted, stranger = head
    angry = np.mean(stranger[stranger.labels == 3].inputs, axis=(0, 1)) - fitted.weights["mean"]
    inputs = [frames + 1.1 * angry for frames in stranger.inputs]
    adapted = fitted.adapted(inputs[::2])
    assert accuracy(adapted, inputs, stranger.labels) > accuracy(fitted, inputs, stranger.labels)


def test_adapting_to_clips_of_one_emotion_keeps_that_emotion(head):
    fitted, stranger = head
    adapted = fitted.adapted(stranger[stranger.labels == 3].inputs)
    assert accuracy(adapted, stranger.inputs, stranger.labels) == 1


def test_clips_from_elsewhere_are_more_novel(head):
    fitted, stranger = head
    elsewhere = list(np.random.default_rng(1).normal(size=(20, 1, 24)) * 3)
    far, near = (fitted.outputs(clips).ood_score for clips in (elsewhere, stranger.inputs))
    assert np.median(far) > near.max()


def test_a_class_that_one_speaker_alone_has_does_not_flatten_the_probabilities(tmp_path):
    manifest, inputs = corpus(voices=0.3)
    rare = ((manifest["emotion"] != "anger") | (manifest["speaker"] == "0")).to_numpy()
    inputs = [frames for frames, kept in zip(inputs, rare, strict=True) if kept]
    outcome = run(Svm(kind="svm"), plan_of(manifest[rare]), inputs, tmp_path)
    assert outcome.final.temperature < 1


def test_a_pooled_head_learns_to_look_past_what_sets_a_corpus_apart(tmp_path):
    manifest, inputs = corpus(speakers=12, voices=0.2)
    manifest["corpus"] = np.where(manifest["speaker"].astype(int) < 6, "studio", "street")
    angry = np.mean([inputs[n] for n in np.flatnonzero(manifest["emotion"] == "anger")], (0, 1))
    shift = 4 * (angry - np.mean(inputs, (0, 1))) + np.random.default_rng(1).normal(0, 2, 24)
    street = manifest["corpus"] == "street"
    inputs = [frames + np.float32(shift) * own for frames, own in zip(inputs, street, strict=True)]
    found = run(LinearProbe(kind="probe", ridge=1), plan_of(manifest), inputs, tmp_path).predictions
    assert (found["label"] == found["predicted"]).mean() > 0.9


@pytest.mark.parametrize(
    "split", [{"protocol": "given", "column": "part"}, {"train_on": {"part": "train"}}]
)
def test_a_side_that_is_only_tested_does_not_change_the_bundle(split, tmp_path):
    manifest, inputs = corpus()
    manifest["part"] = np.where(manifest["speaker"] < "4", "train", "test")
    plan = make_split(manifest, SplitSettings(clips="c", **split), {}).plan(manifest)
    louder = [frames if own else frames * 3 for frames, own in zip(inputs, plan.final, strict=True)]
    a, b = (run(PROBE, plan, x, tmp_path / n).final for n, x in (("a", inputs), ("b", louder)))
    first, second = (model.probabilities(model.outputs(inputs)) for model in (a, b))
    np.testing.assert_allclose(first, second, atol=1e-4)


def pool(shift=0.0):
    """Four corpora of two speakers, each moved by an offset of its own."""
    manifest, inputs = corpus(speakers=8, voices=0.3)
    numbers = manifest["speaker"].astype(int) // 2
    manifest["corpus"] = "c" + numbers.astype(str)
    manifest["speaker"] = manifest["corpus"] + "/" + manifest["speaker"]
    offsets = shift * np.random.default_rng(2).normal(size=(4, 24)).astype(np.float32)
    inputs = [frames + offsets[n] for frames, n in zip(inputs, numbers, strict=True)]
    plan = make_split(manifest, SplitSettings(clips="c", protocol="corpora"), {}).plan(manifest)
    return plan, inputs


def test_where_corpora_are_left_out_so_are_they_in_the_inner_folds():
    plan, _ = pool()
    corpora, (train, test) = plan.rows["corpus"], plan.folds[1]
    inner = inner_folds(plan.rows, train, 3, 0, by_corpus=True)
    assert len(inner) == 3
    for rest, held in inner:
        assert not set(corpora[rest]) & set(corpora[held])
        assert not set(corpora[test]) & set(corpora[rest | held])


@pytest.mark.parametrize("model", [PROBE, Svm(kind="svm", c=1)], ids=lambda model: model.kind)
def test_a_corpus_of_little_weight_has_little_say(model, tmp_path):
    plan, inputs = pool()
    labels = plan.rows["label"]
    swapped = labels.map(dict(zip(EMOTIONS, np.roll(EMOTIONS, 1), strict=True)))
    rows = plan.rows.assign(label=labels.where(plan.rows["corpus"] == "c0", swapped))
    experiment = Experiment(features="f", split="s", model=model)

    def agrees_with_the_first(weight):
        weights, scratch = dict.fromkeys(["c1", "c2", "c3"], weight), tmp_path / str(weight)
        done = fit_folds(
            experiment, replace(plan, rows=rows), inputs, scratch=scratch, weights=weights
        )
        return accuracy(done.final, inputs, labels.map(EMOTIONS.index).to_numpy())

    assert agrees_with_the_first(1) < 0.3 < 0.7 < agrees_with_the_first(0.001)


def test_the_corpus_penalty_shrinks_what_a_whole_corpus_does_to_the_logits(tmp_path):
    plan, inputs = pool(shift=1.5)

    def spread(penalty):
        model = LinearProbe(kind="probe", ridge=40, centre_speakers=False, corpus_penalty=penalty)
        logits = run(model, plan, inputs, tmp_path / str(penalty)).final.outputs(inputs).logits
        return pd.DataFrame(logits).groupby(plan.rows["corpus"]).mean().std().mean()

    assert spread(20) < spread(0) / 3
