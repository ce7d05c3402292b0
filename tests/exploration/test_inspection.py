from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
import soundfile
from made_corpora import bare_workspace, cast_of

from affetto.audio import Sound
from affetto.cli import explore
from affetto.data.dataset import Dataset
from affetto.data.manifest import Origin
from affetto.errors import UserError
from affetto.exploration.confounds import confounds
from affetto.exploration.inspection import (
    CLIPPED,
    DURATION,
    LEVEL,
    NOISE,
    RATE,
    Inspection,
    inspect,
    recording_conditions,
)

MARKUP = "</script><img src=x onerror=alert(1)>$x^$"
CLASSES = ["anger", "fear", "sadness", "neutral", "calm", MARKUP]


def flagged(table):
    return set(table.loc[table["flagged"], ["column", "emotion"]].itertuples(False, None))


def burst(rng, rate=16_000, seconds=0.3, level=0.05, floor=1e-3):
    samples = rng.normal(0, floor, round(rate * seconds))
    samples[len(samples) // 3 :] *= level / floor
    return samples


@pytest.fixture(scope="module")
def rigged(tmp_path_factory):
    """Each class but the last was recorded in a way of its own, and that one in its own room."""
    folder, rng, rows = tmp_path_factory.mktemp("rigged"), np.random.default_rng(0), []
    for speaker, (number, emotion), take in product("abcde", enumerate(CLASSES), range(3)):
        rate = 8000 if emotion == "anger" else 16_000
        samples = burst(
            rng,
            rate,
            rng.uniform(0.2, 0.4) + 0.3 * (emotion == "fear"),
            rng.uniform(0.03, 0.06) * (1 + 30 * (emotion == "sadness")),
            rng.uniform(0.001, 0.002) * (1 + 5 * (emotion == "neutral")),
        )
        soundfile.write(file := folder / f"{speaker}{number}{take}.wav", samples.clip(-1, 1), rate)
        rows.append((file.name, emotion, speaker, take, MARKUP if emotion == MARKUP else "hall"))
    table = pd.DataFrame(rows, columns=["file", "label", "speaker", "text", "room"])
    table.to_csv(folder / "clips.csv", index=False)
    return folder


def test_each_rigged_condition_is_found_with_its_class(rigged):
    view = inspect(Dataset.read(rigged / "clips.csv"), None)
    strong = flagged(view.confounds[view.confounds["strength"] > 0.7])
    rigs = [(RATE, "anger"), (DURATION, "fear"), (LEVEL, "sadness"), (NOISE, "neutral")]
    assert strong >= {*rigs, (CLIPPED, "sadness"), ("room", MARKUP)}
    assert not {"speaker", "sentence", "label"} & {name for name, _ in flagged(view.confounds)}
    assert "It is 8000 in 100% of the clips of anger, and in 0% of the others." in str(view)
    assert set(view.clips.loc[view.clipped.index, "emotion"]) == {"sadness"}


def test_a_class_that_one_speaker_or_sentence_holds_is_found():
    clips = cast_of(range(10), CLASSES, sentences=4)
    clips.loc[clips["emotion"] == "fear", "speaker"] = "03"
    clips.loc[clips["emotion"] == "calm", "sentence"] = "so quiet"
    found = confounds(clips[["speaker", "sentence"]], clips["emotion"])
    assert flagged(found) == {("speaker", "fear"), ("sentence", "calm")}
    assert list(found["values"][:2]) == ["so quiet", "03"]


@pytest.mark.parametrize("size", [12, 60, 600])
def test_columns_that_fit_the_labels_only_by_chance_are_seldom_flagged(size):
    rng = np.random.default_rng(size)
    labels = pd.Series(rng.choice(CLASSES[:3], size, p=[0.7, 0.2, 0.1]))
    counts = [2, 5, size // 3, size, 100 * size] * 3
    columns = {n: [f"v{x}" for x in rng.integers(0, most, size)] for n, most in enumerate(counts)}
    columns |= {"gain": rng.normal(size=size), "age": [*map(str, range(size - 1)), ""]}
    assert len(flagged(confounds(pd.DataFrame(columns), labels))) <= (size < 100)


def test_ravdess_s_speakers_and_sentences_give_nothing_away(corpora):
    fields = pd.DataFrame(file.stem.split("-") for file in (corpora / "ravdess").rglob("03-*"))
    columns = fields[[6, 4, 3]].set_axis(["speaker", "sentence", "intensity"], axis=1)
    assert flagged(confounds(columns, fields[2])) == {
        ("intensity", "01")
    }  # neutral is never strong


def test_clipping_shows_after_a_clip_is_turned_down_and_silence_is_no_fault():
    samples = burst(np.random.default_rng(0), level=0.2).astype(np.float32)
    assert recording_conditions(Sound(samples, 16_000))[CLIPPED] == 0
    assert recording_conditions(Sound(samples.clip(-0.2, 0.2) / 4, 16_000))[CLIPPED] > 1
    assert np.isfinite(list(recording_conditions(Sound(0 * samples, 16_000)).values())).all()


def test_the_command_shows_a_corpus_that_is_not_prepared(rigged, tmp_path, monkeypatch, page):
    workspace = bare_workspace(tmp_path, corpora={"own": {"raw": "own", "kind": "table"}})
    (tmp_path / "dvc.yaml").touch()
    workspace.corpora.mkdir(parents=True)
    workspace.raw("own").symlink_to(rigged)
    monkeypatch.chdir(tmp_path)
    explore.inspect("own", preset="compare-svm")

    page.goto((tmp_path / "own-inspection.html").as_uri())
    assert f"room gives away {MARKUP} (100%)" in page.inner_text("#confounds")
    assert page.locator("#map circle").count() == 90
    page.select_option("#colour", "room")
    assert page.locator("#legend li").all_inner_texts() == [MARKUP, "hall"]
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True]
    with pytest.raises(UserError, match=r"neither a path nor a corpus\. The workspace has: own"):
        explore.inspect("other")


def test_a_page_replaces_its_like_and_no_other_file(rigged, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (notes := tmp_path / "notes.html").write_text("mine")
    with pytest.raises(UserError, match="is there already"):
        explore.inspect(str(rigged), notes, map=False)
    assert notes.read_text() == "mine"
    for _ in range(2):
        explore.inspect(str(rigged), tmp_path / "view.html", map=False)
    assert "Confound: sample rate (Hz) gives away anger (100%)" in capsys.readouterr().out


def test_the_page_stays_small_with_15000_clips(rigged, tmp_path, page):
    small, frame = inspect(Dataset.read(rigged), None), cast_of(range(2500), CLASSES, 1)
    clips = small.clips.sample(len(frame), replace=True, random_state=0).set_axis(frame["clip"])
    clips["speaker"] = frame["speaker"].to_numpy()
    places = pd.DataFrame(np.random.default_rng(0).random((2000, 2)), clips.index[:2000])
    data = replace(small.data, frame=frame, origins=[Origin(name=MARKUP)])
    Inspection(data, clips, small.confounds, places).save(path := tmp_path / "large.html")
    page.goto(path.as_uri())
    assert MARKUP in page.inner_text("h1")
    assert "500 with the most clips, of 2500" in page.inner_text("#speakers")
    assert page.locator("*").count() < 10_000
    assert path.stat().st_size < 1e6
