from types import SimpleNamespace

import pandas as pd
import pytest

from affetto.corpora.manifest import Origin
from affetto.errors import UserError
from affetto.evaluation.strangers import FINAL, in_task, unheard

SPEECH, SONG = Origin(name="speech", cast="actors"), Origin(name="song", cast="actors")
CALLS = Origin(name="calls", cast="calls")
RESULT = SimpleNamespace(
    name="model",
    predictions=pd.DataFrame({"audio": ["a", "b"], "speaker": ["01", "02"], "fold": [1, 2]}),
    record=SimpleNamespace(
        origins=[SPEECH],
        protocol="speakers",
        classes=["anger", "happiness", "sadness"],
        parameters={"split": {"gender": None, "labels": "emotion"}},
    ),
)


def folds(origins, *clips):
    rows = pd.DataFrame(clips, columns=["corpus", "speaker", "audio"])
    return unheard(rows, origins, RESULT).set_index("audio")["fold"].to_dict()


def test_the_same_actors_in_another_corpus_go_to_the_folds_that_never_heard_them():
    clips = [("song", "02", "x"), ("song", "01", "y"), ("song", "03", "perhaps trained on")]
    assert folds([SONG], *clips) == {"x": 2, "y": 1}


def test_a_stranger_with_an_actors_name_goes_to_the_final_model():
    assert folds([CALLS], ("calls", "01", "x"), ("calls", "", "y")) == {"x": FINAL, "y": FINAL}


def test_a_shared_recording_gives_its_speaker_away_and_drops_nobody():
    clips = [("calls", "ann", "b"), ("calls", "ann", "x"), ("calls", "bob", "y")]
    assert folds([CALLS], *clips) == {"b": 2, "x": 2, "y": FINAL}


def test_a_pool_of_its_own_corpus_and_another_is_refused():
    with pytest.raises(UserError, match="each corpus apart"):
        folds([SPEECH, CALLS], ("speech", "actors/01", "a"), ("calls", "calls/ann", "x"))


def test_a_mistyped_emotion_never_makes_the_test_easier():
    clips = pd.DataFrame({"clip": [1, 2, 3], "source": [1, 2, 3]})
    clips["emotion"] = ["anger", "happiness", "boredom"]
    assert list(in_task(clips, RESULT, None)["label"]) == ["anger", "happiness"]
    with pytest.raises(UserError, match='Did you mean "happiness"'):
        in_task(clips, RESULT, ["anger", "hapiness"])
