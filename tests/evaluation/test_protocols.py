from itertools import product

import pandas as pd
import pytest
from made_results import make_result

from affetto.config import parse
from affetto.data.manifest import COLUMNS, Origin
from affetto.errors import UserError
from affetto.evaluation.folds import read_speaker_folds, write_speaker_folds
from affetto.evaluation.protocols import SplitSettings, audit_leakage, task_labels
from affetto.evaluation.splits import make_split, read_split, write_split
from affetto.files import read_json

EMOTIONS = ["neutral", "calm", "anger", "boredom"]


def corpus(name="own", emotions=EMOTIONS, speakers=6):
    cells = product(range(speakers), emotions, ["DK", "EN"])
    rows = pd.DataFrame(cells, columns=["number", "emotion", "language"])
    clip = name + "/" + rows.astype(str).agg("-".join, axis=1)
    rows = rows.assign(**dict.fromkeys(["clip", "audio", "recording", "source"], clip))
    rows = rows.assign(corpus=name, speaker=name + "/" + rows["number"].astype(str))
    rows["part"] = rows["number"].map({4: "Devel", 5: "TEST_set"}).fillna("training")
    return rows.astype(str).assign(**{column: "" for column in COLUMNS if column not in rows})


def pool(*corpora):
    return pd.concat(corpora, ignore_index=True)


def settings_of(**settings):
    return parse(SplitSettings, {"clips": "own", **settings}, "split")


def split_of(manifest, **settings):
    return make_split(manifest, settings_of(**settings), {})


def plan_of(manifest, **settings):
    return split_of(manifest, **settings).plan(manifest)


def sides(plan, column):
    return [tuple(set(plan.rows[column][side]) for side in both) for both in plan.folds.values()]


def test_a_map_merges_and_drops_classes_in_any_spelling():
    plan = plan_of(corpus(), map={"Calm": "NEU", "boredom": None})
    assert plan.rows["label"].value_counts().to_dict() == {"neutral": 24, "anger": 12}
    assert set(plan.rows["emotion"]) == {"neutral", "calm", "anger"}


def test_a_map_does_not_chain_and_emotions_name_its_results():
    rows = plan_of(corpus(), map={"calm": "anger", "anger": "hot"}, emotions=["anger", "hot"]).rows
    assert dict(zip(rows["emotion"], rows["label"], strict=True)) == {
        "calm": "anger",
        "anger": "hot",
    }


def test_a_misspelt_label_is_refused_and_an_absent_one_is_noted():
    with pytest.raises(UserError, match='Did you mean "boredom"'):
        plan_of(corpus(), map={"bordom": None})
    assert "names guilt" in plan_of(corpus(), map={"guilt": None}).audit["notes"][0]


def test_another_corpus_gets_the_tasks_labels_without_an_error():
    task = settings_of(map={"calm": "neutral", "boredom": None}, where={"site": "x"})
    other = corpus(emotions=["calm", "boredom", "fear"], speakers=1)[::2]
    assert list(task_labels(other, task)) == ["neutral", "", "fear"]
    assert set(task_labels(other, settings_of(labels="gender-valence", emotions=["anger"]))) == {""}


def test_where_takes_values_and_lists_of_any_column():
    rows = plan_of(corpus(), where={"language": "DK", "number": [1, 2.0]}).rows
    assert set(rows["language"] + rows["number"]) == {"DK1", "DK2"}


def test_each_corpus_is_left_out_even_one_of_a_single_class():
    rows = pool(corpus("a"), corpus("b", ["anger", "fear"]), corpus("read", ["neutral"]))
    plan = plan_of(rows, protocol="corpora")
    assert sides(plan, "corpus") == [({"a", "b", "read"} - {x}, {x}) for x in ("a", "b", "read")]
    assert (
        "The class fear is not trained on, so never recognised, in fold 2 (b)."
        in plan.audit["notes"]
    )
    assert make_result(protocol="corpora").provenance.caveats == []


@pytest.mark.parametrize("column", ["speaker", "recording"])
def test_corpora_that_share_anything_stay_together_even_outside_the_task(column):
    rows = pool(corpus("a"), corpus("b"), corpus("c"))
    rows.loc[len(rows) - 1, column] = rows.loc[0, column]
    plan = plan_of(rows, protocol="corpora", map={"boredom": None})
    assert [test for _, test in sides(plan, "corpus")] == [{"a", "c"}, {"b"}]


def test_the_audit_stops_a_corpus_on_both_sides():
    plan = plan_of(pool(corpus("a"), corpus("b")))
    with pytest.raises(UserError, match="the same corpus on both sides"):
        audit_leakage(plan.rows, plan.folds, "corpora", EMOTIONS)


@pytest.mark.parametrize(
    ("dev", "train", "test"),
    [("train", "01234", "5"), ("test", "0123", "4"), ("unused", "0123", "5")],
)
def test_a_given_split_is_followed_and_the_bundle_never_hears_its_test_side(dev, train, test):
    plan = plan_of(corpus(), protocol="given", column="part", dev=dev)
    assert sides(plan, "number") == [(set(train), set(test))]
    assert set(plan.rows["number"][plan.final]) == set(train)
    assert make_result(protocol=plan.audit["protocol"]).provenance.caveats == []


@pytest.mark.parametrize("speaker", ["own/5", ""])
def test_given_sides_that_may_share_a_speaker_are_marked(speaker):
    rows = corpus()
    rows.loc[0, "speaker"] = speaker
    audit = plan_of(rows, protocol="given", column="part").audit
    assert audit["folds"][0]["tested_clips_sharing"]["speaker"] == (8 if speaker else 0)
    assert make_result(protocol=audit["protocol"]).provenance.caveats == [
        "speakers seen in training"
    ]


def test_a_given_split_does_not_train_on_a_copy_of_a_tested_clip():
    rows = corpus()
    rows.loc[0, "recording"] = rows["recording"].iloc[-1]
    plan = plan_of(rows, protocol="given", column="part")
    assert 0 not in plan.rows.index
    assert rows["clip"][0] in " ".join(plan.audit["notes"])
    assert plan.audit["protocol"] == "given-shared-speakers"


def test_one_language_trains_and_another_is_tested_on_unseen_speakers():
    originals = corpus()
    rows = pool(originals, originals.assign(clip=originals["clip"] + "~1"))
    plan = plan_of(rows, folds=3, train_on={"language": "DK"}, test_on={"language": "EN"})
    assert sides(plan, "language") == [({"DK"}, {"EN"})] * 3
    assert sides(plan, "speaker") == sides(plan_of(rows, folds=3), "speaker")
    assert sum(test.sum() for _, test in plan.folds.values()) == len(originals) / 2
    assert list(plan.final) == list(plan.rows["language"] == "DK")


def test_a_class_that_only_the_test_side_has_is_not_one_of_the_models():
    rows = corpus().query("not (language == 'DK' and emotion == 'anger')")
    split = split_of(rows, train_on={"language": "DK"})
    assert "anger" not in split.classes
    assert "6 clips of anger" in split.notes[0]


@pytest.mark.parametrize(
    "settings",
    [{"protocol": "given", "column": "part"}, {"test_on": {"number": 2}, "map": {"calm": None}}],
)
def test_a_stored_split_gives_the_same_plan(settings, tmp_path):
    split = split_of(rows := corpus(), **settings)
    write_split(tmp_path, split)
    stored = read_split(tmp_path)
    assert stored.settings == split.settings
    assert stored.plan(rows).audit == split.plan(rows).audit
    assert len(stored.plan(rows).folds) == 1


def test_settings_at_their_defaults_change_nothing_that_is_stored(tmp_path):
    write_split(tmp_path, split_of(corpus(), map={}, where={}, by=[], dev="train"))
    about = read_json(tmp_path / "split.json")
    assert (about["format"], list(about)) == (1, ["format", "protocol", "settings"])
    released = "clips protocol folds tested seed stratified sentence_folds emotions gender labels"
    assert list(about["settings"]) == released.split()
    assert (
        (tmp_path / "folds.csv")
        .read_text()
        .startswith("clip,audio,emotion,label,fold,sentence_fold\n")
    )
    assert "weight" not in Origin(name="own", weight=1).model_dump()


def test_asking_for_scores_by_a_column_keeps_the_speakers_folds(tmp_path):
    write_speaker_folds(tmp_path / "own.json", settings_of(), {"ann": 2})
    assert read_speaker_folds(tmp_path / "own.json", settings_of(by="language")) == {"ann": 2}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"where": {"langauge": "DK"}}, 'Did you mean "language"'),
        ({"where": {"language": "DE"}}, "They have: DK, EN"),
        ({"where": {"language": []}}, "a value, or a list"),
        ({"by": ["age"]}, 'no column "age"'),
        ({"map": dict.fromkeys(EMOTIONS)}, "has no class"),
        ({"map": {"sad": "x", "sadness": "y"}}, "two new names"),
        ({"protocol": "corpora"}, "has only own"),
        ({"protocol": "given"}, "needs the `column`"),
        ({"column": "part"}, "are for `protocol: given`"),
        ({"protocol": "given", "column": "language"}, "it has: DK, EN"),
        ({"protocol": "given", "column": "part", "where": {"number": [0, 1]}}, "as test"),
        ({"protocol": "given", "column": "part", "folds": 3}, "Take `folds` out"),
        ({"train_on": {"emotion": "anger"}}, "only the class anger"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(settings, message):
    with pytest.raises(UserError, match=message):
        plan_of(corpus(), **settings)
