import pandas as pd
import pytest
import soundfile
from made_corpora import bare_workspace, write_sounds

from affetto.audio import read_sound
from affetto.data.demo import build_demo
from affetto.data.manifest import read_manifest, read_origins
from affetto.data.selection import sampling_order
from affetto.errors import UserError
from affetto.files import digest
from affetto.pipeline import stages


def pooled(root, corpora, **settings):
    workspace = bare_workspace(
        root, corpora=corpora, pools={"p": {"corpora": [*corpora], **settings}}
    )
    stages.pool(workspace, "p")
    return read_manifest(workspace.clips("p"))


@pytest.fixture
def two(tmp_path):
    raw = tmp_path / "data/raw"
    build_demo(raw / "a", speakers=1, takes=1, emotions=["anger", "fear", "calm"])
    build_demo(raw / "b", speakers=1, takes=1, emotions=["anger", "fear"], seed=1)
    return {name: {"raw": name, "kind": "table", "table": "labels.csv"} for name in "ab"}


def test_a_pool_has_the_shared_emotions_and_keeps_other_voices_apart(tmp_path, two):
    two["b"]["voices"] = "b"
    manifest = pooled(tmp_path, two)
    assert set(manifest["emotion"]) == {"anger", "fear"}
    assert set(manifest["speaker"]) == {"a/voice01", "b/voice01"}
    assert manifest["clip"].is_unique
    assert [origin.name for origin in read_origins(tmp_path / "data/clips/p")] == ["a", "b"]
    assert len(pooled(tmp_path, two, emotions="all")) == 5


def tables(root, **corpora):
    """Corpora from rows of file, emotion and speaker."""
    for name, rows in corpora.items():
        folder = write_sounds(root / "data/raw" / name, [row.split(",")[0] for row in rows])
        (folder / "clips.csv").write_text("\n".join(["file,emotion,speaker", *rows]))
    return {name: {"raw": name, "kind": "table"} for name in corpora}


def test_a_name_in_two_corpora_is_one_person_and_a_label_one_class(tmp_path, capsys):
    corpora = tables(
        tmp_path,
        a=["1.wav,Boredom,03", "2.wav,anger,04"],
        b=["3.wav,boredom,3", "4.wav,anger,5"],
    )
    manifest = pooled(tmp_path, corpora)
    assert list(manifest["speaker"]) == ["a/03", "a/04", "a/03", "b/5"]
    assert list(manifest["emotion"]) == ["Boredom", "anger"] * 2
    assert "a/03 and b/3" in capsys.readouterr().out


def test_public_corpora_are_other_people_than_each_other_but_not_than_a_users(tmp_path):
    corpora = tables(
        tmp_path,
        one=["03-01-05-02-01-01-05.wav,anger,05"],
        two=["PR_m_05_rab01a.wav,anger,05"],
        own=["1.wav,anger,5"],
    )

    def speakers(*names):
        return set(pooled(tmp_path, {n: corpora[n] for n in names}, emotions="all")["speaker"])

    assert speakers("one", "two") == {"ravdess/05", "demos/05"}
    assert speakers("one", "own") == {"ravdess/05"}


def test_a_recording_that_the_pool_leaves_out_still_joins_its_speakers(tmp_path):
    corpora = tables(
        tmp_path,
        a=["1.wav,fear,ann", "2.wav,anger,ann", "same.wav,calm,ann"],
        b=["3.wav,fear,7", "4.wav,anger,7", "same.wav,guilt,7"],
    )
    assert pooled(tmp_path, corpora)["speaker"].nunique() == 1


def test_a_resampled_copy_in_another_corpus_is_the_same_recording(tmp_path, two):
    name = "audio/generated_voice01_fear_1.wav"
    sound = read_sound(tmp_path / "data/raw/a" / name).at(22_050)
    soundfile.write(tmp_path / "data/raw/b" / name, sound.samples, sound.rate)
    assert pooled(tmp_path, two).groupby("emotion")["recording"].nunique().tolist() == [2, 1]


def test_an_actor_is_one_speaker_in_speech_and_in_song(tmp_path):
    corpora = {}
    for code, channel in enumerate(["speech", "song"], start=1):
        names = [f"03-0{code}-0{emotion}-01-01-01-05.wav" for emotion in (1, 2)]
        write_sounds(tmp_path / "data/raw" / channel, names)
        corpora[channel] = {
            "raw": channel,
            "kind": "ravdess",
            "channels": [channel],
            "partial": True,
        }
    assert set(pooled(tmp_path, corpora)["speaker"]) == {"ravdess/05"}


def test_a_missing_demos_says_how_to_request_it(tmp_path):
    workspace = bare_workspace(tmp_path, corpora={"demos": {"raw": "demos", "kind": "demos"}})
    with pytest.raises(UserError, match=r"Request it .* `affetto add demos wav_DEMoS\.zip`"):
        stages.prepare(workspace, "demos")
    assert not workspace.clips("demos").exists()


def test_a_pool_maps_and_weighs_each_corpus_on_its_own(tmp_path, two):
    maps = {"a": {"calm": "fear", "fear": None}}
    manifest = pooled(tmp_path, two, maps=maps, weights={"b": 0.1}, emotions="all")
    assert manifest.groupby("corpus")["emotion"].agg(sorted).tolist() == [["anger", "fear"]] * 2
    assert manifest["clip"].str.contains("calm").sum() == 1
    assert [origin.weight for origin in read_origins(tmp_path / "data/clips/p")] == [1, 0.1]
    assert list(pooled(tmp_path, two, most={"a": 1})["corpus"]) == ["a", "b", "b"]
    with pytest.raises(UserError, match='`most` names "c"'):
        pooled(tmp_path, two, most={"c": 1})


def test_any_cap_is_even_over_speakers_and_classes_whatever_the_clips_names():
    cells = [(f"s{s}", f"e{e}") for s in range(12) for e in range(4) for _ in range(2 + s + 9 * e)]
    rows = pd.DataFrame(cells, columns=["speaker", "emotion"])
    rows = rows.assign(audio=rows.index.map(digest), clip=rows.index.astype(str))
    order = sampling_order(rows)
    for most in (12, 24, 96):
        assert set(rows.loc[order[:most], "speaker"].value_counts()) == {most // 12}
        assert set(rows.loc[order[:most], "emotion"].value_counts()) == {most // 4}
    renamed = rows.assign(clip=rows["clip"].map(digest)).sample(frac=1, random_state=0)
    assert list(sampling_order(renamed)) == list(order)
