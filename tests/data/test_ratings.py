import pytest
from made_corpora import cells, frame_of, write_sounds

from affetto.data.dataset import Dataset
from affetto.errors import UserError


def table(folder, *lines, sounds=("a.wav", "b.wav")):
    (path := write_sounds(folder, sounds) / "t.csv").write_text("\n".join(lines))
    return path


def test_a_table_of_ratings_needs_no_emotion(tmp_path, caplog):
    path = table(tmp_path, "file,speaker,arousal,valence", "a,1,2.5,1", "b,2,4,")
    for source in (path, tmp_path):
        found = cells(frame_of(source), "clip", "emotion", "arousal", "valence")
        assert found == ["a.wav  2.5 1", "b.wav  4 "]
    assert "--target arousal" in caplog.text
    assert "one emotion" not in caplog.text


def test_ratings_under_another_heading_are_taken_when_asked_for(tmp_path):
    path = table(tmp_path, "file,stress", "a,1", "b,5")
    with pytest.raises(UserError, match="give --column emotion= with"):
        Dataset.read(path)
    assert list(frame_of(path, columns={"emotion": ""})["stress"]) == ["1", "5"]


def test_words_are_no_ratings(tmp_path):
    with pytest.raises(UserError, match="no row has the headings"):
        Dataset.read(table(tmp_path, "file,arousal", "a,high", "b,low"))


def test_raters_in_rows_give_their_mean(tmp_path):
    rows = ["file,rater,arousal", "a,1,2", "a,2,5", "a,3,", "b,1,3"]
    assert cells(frame_of(table(tmp_path, *rows)), "clip", "arousal") == ["a.wav 3.5", "b.wav 3"]
    with pytest.raises(UserError, match="the same clip is in"):
        Dataset.read(table(tmp_path, *rows, "a,2,1"))


def test_folders_of_emotions_keep_them_beside_a_table_of_ratings(tmp_path):
    table(tmp_path, "file,arousal", "a,1", "b,5", sounds=["sad/a.wav", "angry/b.wav"])
    assert list(frame_of(tmp_path)["emotion"]) == ["anger", "sadness"]
