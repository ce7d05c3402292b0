"""A model that starts from a built-in one has heard that model's speakers."""

from types import SimpleNamespace

import pytest
from made_corpora import cast_of
from made_results import make_result

from affetto.data.dataset import Dataset
from affetto.data.manifest import Origin
from affetto.evaluation import cross_corpus
from affetto.evaluation.comparison import compare
from affetto.evaluation.cross_validation import parse_experiment
from affetto.evaluation.experiment import CrossValidation
from affetto.evaluation.protocols import HEARD_BEFORE, SplitSettings
from affetto.evaluation.splits import make_split
from affetto.evaluation.training_record import TrainingRecord
from affetto.mlops.gate import leaks
from affetto.reporting.formatting import comparable

GENERAL = TrainingRecord.built_in("general")
CLASSES = ["anger", "sadness"]


def result_of(protocol="speakers", split="speakers", model=None):
    model = model or {"kind": "transfer", "start": "general"}
    parameters = {"model": model, "split": {"protocol": split}}
    return make_result(protocol=protocol, parameters=parameters, classes=CLASSES)


def corpus_with_a_heard_speaker():
    """The first of its three speakers has a clip that the built-in model was trained on."""
    frame = cast_of(range(3), CLASSES, 2).assign(corpus="other")
    frame.loc[0, "audio"] = GENERAL.sounds[0]
    return Dataset(frame, [Origin(name="other", cast="other", voices="other")])


@pytest.mark.parametrize(("model", "scored"), [(None, 2), ({"kind": "probe"}, 3)])
def test_an_evaluation_leaves_out_whom_the_start_has_heard(model, scored, monkeypatch, tmp_path):
    data, provenance = corpus_with_a_heard_speaker(), result_of(model=model).provenance
    own = cast_of(range(10, 14), CLASSES, 2).assign(corpus="voices")
    plan = make_split(own, SplitSettings(clips="voices"), {}).plan(own)
    training = cross_corpus.TrainingSet.of(own, plan)
    none = own[[]].assign(ours=0, theirs=0)[:0]
    monkeypatch.setattr(cross_corpus, "find_overlap", lambda *_: cross_corpus.Overlap(none, none))
    monkeypatch.setattr(cross_corpus.Evaluator, "run", lambda self, *_: self.rows)
    models = cross_corpus.FoldModels(provenance, {}, training, tmp_path)
    settings = cross_corpus.Evaluation(experiment="model", clips="other")
    rows = cross_corpus.evaluate_models(models, data, settings, tmp_path)
    assert rows["speaker"].nunique() == scored
    by_bundle = TrainingRecord.of(provenance, training).assign(data.frame, data.origins)
    assert list(by_bundle.dropna().index) == list(rows.index)


@pytest.mark.parametrize(
    ("protocol", "recorded"), [("speakers", HEARD_BEFORE), ("leaky-select-first",) * 2]
)
def test_a_leaky_protocol_stays_leaky(protocol, recorded):
    data = corpus_with_a_heard_speaker()
    split = make_split(data.frame, SplitSettings(clips="other", protocol=protocol, folds=2), {})
    settings = {"features": GENERAL.provenance.parameters["features"]}
    entry = {"features": "f", "split": "s", "model": {"kind": "transfer"}}
    features = SimpleNamespace(data=data, settings=settings)
    assert (
        CrossValidation("x", parse_experiment(entry, "x"), features, split)._protocol() == recorded
    )


def test_the_mark_does_not_hide_that_two_splits_differ():
    a, b = result_of(HEARD_BEFORE), result_of(HEARD_BEFORE, "clips")
    assert "protocols differ" in compare(a, b).reasons[0]
    assert len(comparable([a, b])) == 2
    assert compare(a, a).comparable


def test_the_gate_names_the_start_as_the_cause():
    assert "starts from general" in next(leaks(result_of(HEARD_BEFORE)))
