from pathlib import Path

import pytest

from affetto.errors import UserError
from affetto.inference.formats import printable
from affetto.inference.turns import read_turns

EXPECTED = [(0.5, 2, "Ann"), (2.5, 4, "Bo"), (4, 65, "Bo")]
RTTM = """;; a comment
SPEAKER call 1 2.5 1.5 <NA> <NA> Bo <NA> <NA>
SPEAKER call 1 0.5 1.5 <NA> <NA> Ann <NA> <NA>
SPEAKER call 1 3.0 62 <NA> <NA> Bo <NA> <NA>
"""
SRT = """1
00:00:00,500 --> 00:00:02,000
{}Hello.

2
00:00:02,500 --> 00:00:04,000
{}Hi.

3
00:00:04,000 --> 00:01:05,000
Well, here is the thing: no.
"""
VTT = """WEBVTT

NOTE by hand

first
00:00.500 --> 00:02.000 align:start
<v.loud Ann>Note: hello.</v>

00:02.500 --> 00:04.000
<v Bo>Hi.

00:00:04.000 --> 00:01:05.000
More.
"""
FILES = {
    "rttm": RTTM.encode(),
    "srt": SRT.format("Ann: ", "<i>Bo:</i> ").replace("\n", "\r\n").encode("utf-16"),
    "srt of WhisperX": SRT.format("[Ann]: ", "[Bo]: ").encode(),
    "vtt": VTT.encode("utf-8-sig"),
    "json": b'{"segments": [{"start": 0.5, "end": 2, "speaker": "Ann"}, {"start": 2.5, "end": 4,'
    b' "speaker": "Bo"}, {"start": 4, "end": 65, "speaker": "Bo"}]}',
}


@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_turns(kind):
    assert read_turns(FILES[kind]) == EXPECTED


def test_words_before_a_colon_name_nobody():
    assert {turn.speaker for turn in read_turns(SRT.format("", "Look: ").encode())} == {None}


def test_a_recording_gets_its_own_turns_from_a_shared_rttm_or_a_folder(tmp_path):
    (tmp_path / "all.rttm").write_text(RTTM + "SPEAKER other 1 1 1 <NA> <NA> Cy <NA> <NA>")
    (tmp_path / "call.vtt").write_text(VTT)
    for given in (tmp_path / "all.rttm", tmp_path):
        assert read_turns(given, Path("call.wav"), shared=True) == EXPECTED
        with pytest.raises(UserError, match=r"no such name|has no third\.rttm"):
            read_turns(given, Path("third.wav"))
    with pytest.raises(UserError, match="of one recording"):
        read_turns(tmp_path / "call.vtt", Path("call.wav"), shared=True)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (b"", "no turn"),
        (b"\xff\x00RIFF", "no turn"),
        (b"SPEAKER call 1 soon", "line 1"),
        (b"{", "not valid JSON"),
        (b'{"text": "hello"}', "segments"),
        (b'[{"start": 1, "end": null}]', "turn 1 is not"),
        ([(2, 1, "Ann")], "from 2 s to 1 s"),
        ([(0, float("nan"), "Ann")], "nan"),
        ([("Ann", 0, 1)], "turn 1 is not"),
        ([(1, 1, "Ann")], "no turn"),
        (3, "a list of"),
        ("absent.rttm", "absent.rttm: it cannot be opened"),
    ],
)
def test_bad_turns_get_their_cause(given, cause):
    with pytest.raises(UserError, match=cause):
        read_turns(given)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_files_that_were_joined_lose_no_turn_in_any_encoding(encoding):
    assert read_turns(b"".join(s.encode(encoding) for s in RTTM.splitlines(True))) == EXPECTED


@pytest.mark.parametrize(
    "name",
    [
        "राहुल",
        "Zoe\u0308",
        "علی\u200cمحمد",
        "山田\u3000太郎",
        "O\u2019Brien",
        "Lee, Bo",
        "Bo van der Berg",
    ],
)
def test_a_name_in_any_script_is_a_speaker_and_is_printed_as_written(name):
    for prefix in (f"{name}: ", f"&gt;&gt; {name} : ", f"\u200f{name} (they/them): "):
        turns = read_turns(SRT.format("Ann: ", prefix).encode())
        assert [printable(turn.speaker) for turn in turns] == ["Ann", name, name]


def test_spaces_in_the_names_of_an_rttm_shift_no_field():
    text = RTTM.replace("Ann", "Speaker 1").replace("Bo", "Speaker 2").replace("call", "call 7")
    turns = read_turns(text.encode(), Path("call 7.wav"), shared=True)
    assert turns == [(0.5, 2, "Speaker 1"), (2.5, 4, "Speaker 2"), (4, 65, "Speaker 2")]


def test_a_cue_whose_times_cannot_be_read_is_not_dropped_in_silence():
    with pytest.raises(UserError, match="times of 1 of its cues"):
        read_turns(SRT.replace("00:00:02,500", "0:02.5").encode())
