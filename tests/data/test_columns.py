"""Tables and folders as people have them: their own columns, labels, raters and channels."""

import datetime
import os
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import soundfile
from made_corpora import cells, frame_of, read, write_sounds

from affetto.data.augment import Augmentation, augment
from affetto.data.dataset import Dataset
from affetto.data.duplicates import find_overlap
from affetto.data.pool import Pool, pooled
from affetto.data.readers.patterns import match_path
from affetto.errors import UserError
from affetto.files import read_csv, read_json, write_csv


@pytest.fixture
def table(tmp_path):
    write_sounds(tmp_path / "own", ["a.wav", "b.wav", "c.wav"], seconds=1)

    def write(*lines):
        (tmp_path / "own/clips.csv").write_text("\n".join(lines))
        return tmp_path / "own/clips.csv"

    return write


def test_every_column_is_kept_as_text_even_under_a_name_of_the_manifest(table, tmp_path):
    path = table(
        "file,emotion,Vote,language,source,seconds,text,channel",
        "a,calm,sad,DK,radio,007,Hej,phone",
        "b,calm,angry,NA,,1.50,Hi,web",
    )
    frame = frame_of(path, columns={"emotion": "Vote", "sentence": ""})
    kept = ["emotion_original", "language", "source_original", "seconds_original", "text"]
    assert cells(frame, "emotion", *kept, "channel_original", "sentence") == [
        "sadness calm DK radio 007 Hej phone ",
        "anger calm NA  1.50 Hi web ",
    ]
    data = augment(Dataset.read(path), Augmentation(clips="", copies=[["noise"]]), tmp_path)
    data.save(tmp_path / "saved")
    danish = Dataset.load(tmp_path / "saved", tmp_path).where(language="DK")
    assert cells(danish.frame, "clip", "seconds_original") == ["a.wav 007", "a.wav~1 007"]
    assert read_json(tmp_path / "saved/about.json")["format"] == 1


def test_one_corpus_of_a_pool_can_have_more_copies_and_the_rest_stay_the_same(table, tmp_path):
    data = Dataset.read(table("file,emotion", "a,sad", "b,sad", "c,angry"))
    data.frame["corpus"] = ["one", "two", "one"]
    usual = {"clips": "pool", "copies": [["noise"]]}
    plain = augment(data, Augmentation(**usual), tmp_path).frame
    more = augment(data, Augmentation(**usual, more={"two": [["halting", "distant"]]}), tmp_path)
    assert set(more.frame["clip"]) - set(plain["clip"]) == {"b.wav~2"}
    assert set(plain["audio"]) < set(more.frame["audio"])
    with pytest.raises(UserError, match="`more` names three"):
        augment(data, Augmentation(**usual, more={"three": [["noise"]]}), tmp_path)


def test_a_pool_has_the_columns_of_all_its_corpora(table, tmp_path):
    one = read(table("file,emotion,age", "a,sad,30").parent, "table")
    other = read(table("file,emotion,language", "b,sad,DK").parent, "table")
    rows, _ = pooled(Pool(corpora=["own"], emotions="all"), {"own": one, "two": other}, tmp_path)
    assert cells(rows, "age", "language") == ["30 ", " DK"]


def test_it_is_said_which_column_was_taken_for_what(table, caplog):
    Dataset.read(table("Path,Class,Actor,Age", "a,sad,1,30"))
    assert 'file from "Path", emotion from "Class", speaker from "Actor"' in caplog.text
    assert "Also kept: Age." in caplog.text


@pytest.mark.parametrize(
    ("headings", "times"),
    [
        ("Begin Time - ss.msec,End Time - ss.msec", "0.250,0.750"),
        ("Begin Time - hh:mm:ss.ms,End Time - hh:mm:ss.ms", "00:00:00.250,00:00:00.750"),
        ("Begin Time - msec,End Time - msec", "250,750"),
        ("start,end", "0 days 00:00:00.250000,0 days 00:00:00.750000"),
        ("onset,offset", "0.25,0.75"),
        ("offset,duration", "0.25,0.5"),
        ("tmin,tmax", "0.25,0.75"),
    ],
)
def test_times_are_read_as_tools_write_them(table, headings, times):
    frame = frame_of(table(f"file,emotion,{headings}", f"a,sad,{times}"))
    assert list(frame["clip"]) == ["a.wav#0.250-0.750"]


def test_a_name_is_built_from_columns_and_times_of_another_recording_are_ignored(table):
    path = table("Dialogue,Turn,Emotion,StartTime,EndTime", '3,7,joy,"00:20:10,256","00:20:13,0"')
    write_sounds(path.parent, ["dev/dia3_007.wav"])
    columns = {"file": "dia{Dialogue}_{Turn:03}.wav"}
    with pytest.raises(UserError, match="--column start= --column end="):
        Dataset.read(path, columns=columns)
    frame = frame_of(path, columns=columns | {"start": "", "end": ""})
    assert cells(frame, "clip", "Turn", "StartTime") == ["dev/dia3_007.wav 7 00:20:10,256"]


@pytest.mark.parametrize(
    ("pattern", "path", "fields"),
    [
        ("{a}_*_{b}_*", "x/1_2_3_4_5.wav", "1 3"),
        ("*_{a}_{b}", "1_2_3_4.wav", "3 4"),
        ("{a:2}*{b:1}.wav", "03a01F.wav", "03 F"),
        ("{a}_{b}/*", "all/OAF_pleasant_surprise/1.wav", "OAF pleasant_surprise"),
        ("{a}/**/{b}", "top/x/y/z.wav", "top z"),
        (r"(?P<a>\d+)(?P<b>[A-Z])", "x9/s12F.wav", "12 F"),
    ],
)
def test_a_pattern_finds_fields_in_a_path(pattern, path, fields):
    assert " ".join(match_path(pattern, path).values()) == fields


@pytest.mark.parametrize("listed", [False, True])
def test_a_pattern_and_a_map_serve_tables_and_folders_alike(tmp_path, listed):
    names = ["ann_DK_W.wav", "bob_EN_Z.wav", "cy_EN_O.wav", "di_DK_S.wav"]
    path = write_sounds(tmp_path, names)
    if listed:
        (path := tmp_path / "files.csv").write_text("\n".join(["file", *names]))
    renames = {"W": "angry", "z": "anger", "O": None, "speaker:di": "ann"}
    frame = frame_of(path, pattern="{speaker}_{language}_{emotion}", map=renames)
    assert cells(frame, "speaker", "language", "emotion") == [
        "ann DK anger",
        "bob EN anger",
        "ann DK S",
    ]


@pytest.mark.parametrize("marker", ["xxx,1", "X,1", "A:D,1", "A,Unknown"])
def test_a_marked_clip_is_left_out_and_named_unless_it_is_asked_for(table, marker, caplog):
    path = table("file,emotion,speaker", "a,A,1", "b,S,2", f"c,{marker}")
    assert list(frame_of(path)["clip"]) == ["a.wav", "b.wav"]
    assert "Left out 1 clip with the" in caplog.text
    word = "speaker:Unknown" if "Unknown" in marker else marker[:-2]
    assert len(frame_of(path, map={word: word.removeprefix("speaker:")})) == 3


def test_raters_in_rows_or_in_columns_give_their_commonest_label(table, caplog):
    votes = {"a": "sad Sad angry", "b": "sad angry calm", "c": "exc happy sad"}
    long = [f"{f},{v},{n}" for f, own in votes.items() for n, v in enumerate(own.split())]
    wide = [f"{file},{own.replace(' ', ',')}" for file, own in votes.items()]
    for lines, columns in [
        (["file,label,annotator", *long], {}),
        (["file,r1,r2,r3", *wide], {"emotion": "r*"}),
        (["file,r1,r2,r3", *wide], {"emotion": "r1,r2,r3"}),
    ]:
        frame = frame_of(table(*lines), columns=columns, map={"exc": "happiness"})
        assert cells(frame, "clip", "emotion", "votes", "agreement") == [
            "a.wav sadness sadness|sadness|anger 0.667",
            "c.wav happiness happiness|happiness|sadness 0.667",
        ]
    assert "whose raters tie: b.wav" in caplog.text


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("1.167 2.5", "ratings"),
        ("male female", "genders"),
        ("train test", "parts of a split"),
        ("Actor_01 Actor_02", "speakers"),
        ("[{'x':1}] [{'x':2}]", "JSON"),
    ],
)
def test_classes_that_are_no_emotions_stop_the_reading(table, labels, cause):
    path = table("file,emotion", *map(",".join, zip("ab", labels.split(), strict=True)))
    with pytest.raises(UserError, match=f"look like .*{cause}"):
        Dataset.read(path)
    assert list(frame_of(path, any_labels=True)["emotion"]) == labels.split()


def test_the_highest_of_the_emotions_counts_is_the_label(table):
    path = table("file,angry,sad", "a,3,10", "b,0.7,0.3", "c,2,2")
    frame = frame_of(path, columns={"emotion": "angry,sad"})
    assert cells(frame, "clip", "emotion") == ["a.wav sadness", "b.wav anger"]


def test_a_time_that_json_has_lost_is_not_the_files_edge(table):
    path = table().with_name("t.jsonl")
    path.write_text('{"file": "a", "emotion": "sad", "start": NaN, "end": 0.5}')
    with pytest.raises(UserError, match='"NaN", is not a time'):
        Dataset.read(path)


def test_folders_of_splits_are_a_column_and_folders_of_speakers_are_no_classes(tmp_path):
    names = ["train/angry/s1_1.wav", "train/sad/s1_2.wav", "test/sad/s2_1.wav"]
    frame = frame_of(write_sounds(tmp_path / "split", names), pattern="{speaker}_*")
    assert cells(frame, "split", "emotion", "speaker") == [
        "test sadness s2",
        "train anger s1",
        "train sadness s1",
    ]
    folder = write_sounds(
        tmp_path / "people", ["ann/sad_1.wav", "bob/sad_2.wav", "bob/angry_3.wav"]
    )
    with pytest.raises(UserError, match="not sorted by emotion"):
        Dataset.read(folder)
    frame = frame_of(folder, pattern="{speaker}/{emotion}_*")
    assert cells(frame, "speaker", "emotion") == ["ann sadness", "bob anger", "bob sadness"]


@pytest.mark.parametrize("names", ["0 1", "left right", "A B", "1 2"])
def test_each_row_hears_its_channel_and_two_channels_are_two_voices(table, names, tmp_path):
    left, right = names.split()
    path = table(
        "file,channel,start,end,emotion,ours", f"call,{left},0,1,calm,x", f"call,{right},,,angry,y"
    )
    stereo = np.random.default_rng(0).integers(-9000, 9000, (8000, 2), np.int16)
    soundfile.write(path.with_name("call.wav"), stereo, 8000)
    settings = {"first_channel": 1} if left == "1" else {}
    if settings:
        with pytest.raises(UserError, match="--first-channel"):
            Dataset.read(path)
    frame = frame_of(path, **settings)
    assert list(frame["clip"]) == ["call.wav#0.000-1.000@0", "call.wav@1"]
    assert frame["recording"].nunique() == 2
    Dataset.read(path, **settings).save(tmp_path / "saved")
    assert read_json(tmp_path / "saved/about.json")["format"] == 2
    heard = [sound.samples for sound in Dataset.load(tmp_path / "saved", tmp_path).sounds()]
    assert np.array_equal(heard, stereo.T / 2**15)
    overlap = find_overlap(frame[:1], frame[1:], lambda rows: {})
    assert overlap.copies.empty and overlap.files.empty
    mix = frame[1:].drop(columns="channel")
    assert len(find_overlap(frame[:1], mix, lambda rows: {}).copies) == 1


def test_a_workbook_is_read_past_a_far_cell_and_its_faults_are_named(table):
    path, book = table().with_name("t.xlsx"), openpyxl.Workbook()
    book.active.append(["file", "emotion", "end"])
    book.active.append(["a", "sad", 0.5])
    book.active["XFD1048576"].fill = openpyxl.styles.PatternFill("solid", fgColor="FF0000")
    book.save(path)
    assert len(Dataset.read(path)) == 1

    book = openpyxl.Workbook()
    book.active.append(["file", "emotion", "end"])
    book.active.append(["a", "sad", datetime.time(1, 9)])
    book.active["C2"].number_format = "h:mm"
    book.save(path)
    with pytest.raises(UserError, match="Excel holds its end, 1:09, as hours and minutes"):
        Dataset.read(path)

    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(path.with_name("cut.xlsx"), "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: -60 if "sheet1" in name else None])
    with pytest.raises(UserError, match=r"cut\.xlsx is damaged"):
        Dataset.read(path.with_name("cut.xlsx"))


def test_a_file_name_in_latin_1_is_named(table):
    path = table("file,emotion", "é.wav,sad")
    path.with_name("a.wav").rename(path.with_name(os.fsdecode(b"\xe9.wav")))
    with pytest.raises(UserError, match=r"\\xe9\.wav\): its name is not UTF-8"):
        Dataset.read(path)


def test_labels_stay_text_in_a_spreadsheet_and_are_read_back_exactly(tmp_path):
    path, labels = tmp_path / "t.csv", ["=1+1", "'=1+1", "a;@b", "-", "NA", "007"]
    table = pd.DataFrame({"clip": labels, "p_a;=1": -0.5, "covered": True})
    write_csv(path, table)
    assert list(pd.read_csv(path)["clip"][:3]) == ["'=1+1", "''=1+1", "a;'@b"]
    pd.testing.assert_frame_equal(read_csv(path, ["clip"]), table)
    table.to_csv(path, index=False)  # as release 0.1.0 wrote it
    pd.testing.assert_frame_equal(read_csv(path, ["clip"]), table)
