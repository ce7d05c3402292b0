"""A recording that a player plays is heard whole, at its true times."""

import io
import struct
import subprocess
import tracemalloc

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from affetto.audio import BadSound, Sound, TooLong, read_sound, read_spans, stream_sound
from affetto.errors import UserError
from affetto.inference.recording import Recording, pieces_of

RATE = 16_000
TIME = np.arange(3 * RATE) / RATE
SWEEP = np.round(12_000 * np.sin(2 * np.pi * (200 + 150 * TIME) * TIME)).astype(np.int16)
EXPECTED = SWEEP / np.float32(2**15)
SILENCE = "-f lavfi -t 2 -i anullsrc=r=16000"
PICTURE = "-f lavfi -i color=s=16x16:d=6:r=5"


@pytest.fixture(scope="module")
def ffmpeg(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    soundfile.write(folder / "in.wav", SWEEP, RATE)

    def make(name, options="-i in.wav"):
        subprocess.run(f"ffmpeg -v error -y {options} {name}".split(), cwd=folder, check=True)
        return folder / name

    return make


def written(samples=SWEEP, rate=RATE, format="WAV", **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format=format, **options)
    return file.getvalue()


def skip(seconds):
    return f"-i in.wav -af asetpts='if(gte(T,1),PTS+{seconds}/TB,PTS)'"


def loud_times(sound):
    """The start and end of each stretch that is not silent, to 20 ms."""
    step = sound.rate // 50
    peaks = np.maximum.reduceat(np.abs(sound.samples), np.arange(0, len(sound.samples), step))
    return list(np.flatnonzero(np.diff(np.r_[0, peaks > 0.1, 0])) / 50)


def likeness(sound):
    spectra = [np.abs(np.fft.rfft(x, 3 * RATE)) for x in (sound.at(RATE).samples, EXPECTED)]
    return np.corrcoef(spectra)[0, 1]


@pytest.mark.parametrize("kind", ["webm", "m4a", "opus", "ts", "mka -c:a pcm_u8"])
def test_sound_after_a_gap_in_the_timestamps_keeps_its_time(ffmpeg, kind):
    suffix, _, codec = kind.partition(" ")
    times = loud_times(read_sound(ffmpeg(f"gap.{suffix}", f"{skip(10)} {codec}").read_bytes()))
    assert times == pytest.approx([0, 1.1, 11.1, 13], abs=0.2)


def test_sound_that_starts_after_the_picture_keeps_its_time(ffmpeg):
    late = ffmpeg("late.mkv", f"{PICTURE} -itsoffset 2 -i in.wav -c:v mpeg4 -c:a flac")
    assert loud_times(read_sound(late)) == [2, 5]
    alone = ffmpeg("offset.mka", "-i in.wav -c:a flac -output_ts_offset 7")
    assert np.array_equal(read_sound(alone).samples, EXPECTED)


def test_a_clock_that_is_set_anew_loses_no_sound_and_adds_no_silence(ffmpeg):
    first, later = ffmpeg("a.ts"), ffmpeg("b.ts", "-i in.wav -output_ts_offset 9000")
    joined = b"".join(file.read_bytes() for file in (first, first, later))
    assert read_sound(joined).seconds == pytest.approx(9, abs=0.2)


def test_a_gap_dodges_no_limit_and_fills_no_memory(ffmpeg):
    minute, year = (ffmpeg(f"{s}.webm", f"{skip(s)} -live 1") for s in (60, 30_000_000))
    tracemalloc.start()
    with pytest.raises(TooLong):
        list(stream_sound(minute, longest=62))
    for read in (read_sound, lambda file: list(stream_sound(file))):
        with pytest.raises(BadSound, match="timestamps skip"):
            read(year)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize("stated", [0, 1, 8000])
@pytest.mark.parametrize("form", [{}, {"endian": "BIG"}, {"format": "AIFF"}], ids=str)
def test_sound_past_the_stated_size_is_heard(form, stated):
    rest = SWEEP[stated:].astype(">i2" if form else "<i2").tobytes()
    assert np.array_equal(read_sound(written(SWEEP[:stated], **form) + rest).samples, EXPECTED)


NOTE = b"LIST" + struct.pack("<I", 4000) + b"INFO" * 1000


@pytest.mark.parametrize(
    "tail", [NOTE, b"iXML" + NOTE[4:] + NOTE, b"ID3\3" + NOTE, bytes(5000), b"stray"], ids=len
)
def test_tags_and_padding_after_the_sound_are_not_heard(tail):
    assert np.array_equal(read_sound(written() + tail).samples, EXPECTED)
    short = written(SWEEP[:100]) + SWEEP[100:].tobytes() + NOTE
    assert np.array_equal(read_sound(short).samples, EXPECTED)


def test_a_whole_file_with_too_large_a_size_field_is_not_called_cut_off():
    wav = written()
    assert np.array_equal(read_sound(wav[:40] + b"\0\0\0\1" + wav[44:]).samples, EXPECTED)


def test_a_flac_file_is_heard_past_its_stated_length():
    flac = written(format="FLAC")
    assert np.array_equal(read_sound(flac[:22] + (4096).to_bytes(4) + flac[26:]).samples, EXPECTED)


@pytest.mark.parametrize("suffix", ["wav", "ogg", "opus", "mp3"])
def test_files_of_two_forms_joined_end_to_end_are_both_heard(ffmpeg, suffix):
    parts = ffmpeg(f"one.{suffix}"), ffmpeg(f"two.{suffix}", "-i in.wav -ar 48000 -ac 2")
    sound = read_sound(b"".join(part.read_bytes() for part in parts))
    assert sound.seconds == pytest.approx(6, abs=0.2)
    assert likeness(sound.part(sound.seconds - 3, None)) > 0.9


@pytest.mark.parametrize(("suffix", "seconds"), [("flac", 3), ("m4a", 3), ("mp3", 2.7)])
def test_damage_in_the_middle_is_played_through(ffmpeg, suffix, seconds):
    whole = ffmpeg(f"hole.{suffix}").read_bytes()
    start, count = len(whole) * 7 // 10, len(whole) // 10
    sound = read_sound(whole[:start] + bytes(count) + whole[start + count :])
    assert sound.seconds == pytest.approx(seconds, abs=0.15)


@pytest.mark.parametrize("suffix", ["flac", "mp3"])
def test_a_download_that_ends_in_zeros_is_cut_off(ffmpeg, suffix):
    whole = ffmpeg(f"zeros.{suffix}").read_bytes()
    with pytest.raises(BadSound, match="cut off"):
        read_sound(whole[: len(whole) // 2].ljust(len(whole), b"\0"))


def test_a_silent_track_hides_no_other(ffmpeg):
    for order in ("-map 0 -map 1", "-map 1 -map 0"):
        file = ffmpeg("screen.mka", f"{SILENCE} -i in.wav {order} -c:a flac")
        assert np.array_equal(read_sound(file).samples, EXPECTED)


def test_tracks_sound_together_unless_one_is_a_dub(ffmpeg):
    call = "-i in.wav -itsoffset 4 -i in.wav -map 0 -map 1 -c:a flac"
    assert loud_times(read_sound(ffmpeg("call.mka", call))) == [0, 3, 4, 7]
    tags = "-metadata:s:a:0 language=eng -metadata:s:a:1 language=pol"
    for inputs in (call, f"{SILENCE} -i in.wav -map 0 -map 1 -c:a flac"):
        assert np.array_equal(read_sound(ffmpeg("dub.mka", f"{inputs} {tags}")).samples, EXPECTED)


def test_the_pauses_of_amr_are_silence_of_their_length():
    random = np.random.default_rng(0)
    speech = b"".join(b"\x3c" + random.bytes(31) for _ in range(25))
    pause = (b"\x44" + bytes(5) + b"\x7c" * 9) * 10  # a silence descriptor, then "no data"
    sound = read_sound(b"#!AMR\n" + speech + pause + speech)
    assert sound.seconds == 3
    assert not sound.part(0.5, 2.5).samples.any() and sound.part(2.5, 3).samples.any()


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_32", "FLOAT"])
def test_big_endian_wav_is_the_same_sound(subtype):
    samples = EXPECTED if subtype == "FLOAT" else SWEEP
    wav = written(samples, subtype=subtype, endian="BIG")
    assert np.array_equal(read_sound(wav).samples, EXPECTED)
    with pytest.raises(BadSound, match="cut off"):
        read_sound(wav[: len(wav) // 2])


def test_big_endian_wav_with_an_extensible_header_is_the_same_sound():
    form = struct.pack(">HHIIHHHHIH14x", 0xFFFE, 1, RATE, 4 * RATE, 4, 32, 22, 32, 4, 1)
    data = (SWEEP.astype(np.int32) << 16).astype(">i4").tobytes()
    body = b"WAVEfmt " + len(form).to_bytes(4) + form + b"data" + len(data).to_bytes(4) + data
    assert np.array_equal(read_sound(b"RIFX" + len(body).to_bytes(4) + body).samples, EXPECTED)


@pytest.mark.parametrize("format", ["IRCAM", "VOC", "PAF", "HTK", "MAT5", "NIST", "AU", "CAF"])
def test_rare_formats_are_the_same_sound(format):
    assert np.array_equal(read_sound(written(format=format, subtype="PCM_16")).samples, EXPECTED)


def test_raw_gsm_is_told_by_its_content():
    gsm = written(SWEEP[::2], 8000, "RAW", subtype="GSM610")
    assert likeness(read_sound(gsm)) > 0.9


@pytest.mark.parametrize(
    ("suffix", "subtype"), [("ul", "ULAW"), ("AL", "ALAW"), ("sln", "PCM_16"), ("vox", "VOX_ADPCM")]
)
def test_a_file_with_no_header_is_told_by_its_extension(tmp_path, suffix, subtype):
    file = tmp_path / f"call.{suffix}"
    file.write_bytes(written(SWEEP[::2], 8000, "RAW", subtype=subtype))
    assert likeness(read_sound(file)) > 0.9
    file.write_bytes(written())
    assert np.array_equal(read_sound(file).samples, EXPECTED)


@pytest.fixture(scope="module")
def stereo(ffmpeg):
    return [ffmpeg(f"stereo.{suffix}", "-i in.wav -ac 2") for suffix in ("flac", "mp3", "m4a")]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.floats(0, 4), st.none() | st.floats(0, 4)), min_size=1, max_size=6))
def test_spans_in_any_order_are_parts_of_the_whole(stereo, spans):
    with pytest.MonkeyPatch.context() as patch:
        for module in ("affetto.audio.decoding", "affetto.audio.decoding.ffmpeg"):
            patch.setattr(f"{module}.BLOCK_SAMPLES", 10_000)
        for file in stereo:
            whole = read_sound(file)
            for span, (sound, _) in zip(spans, read_spans(file, spans), strict=True):
                assert np.array_equal(sound.samples, whole.part(*span).samples)


@pytest.mark.parametrize("dtype", [">i2", ">f4", ">f8"])
def test_big_endian_arrays_are_the_same_sound(dtype):
    samples = Sound.of((SWEEP if "i" in dtype else EXPECTED).astype(dtype), RATE).samples
    assert samples.tobytes() == EXPECTED.tobytes()


@pytest.mark.parametrize(
    ("source", "rate", "cause"),
    [
        ((RATE, SWEEP), None, "apart"),
        ((RATE, SWEEP), RATE, "apart"),
        ([SWEEP, RATE], RATE, "apart"),
        ([SWEEP, SWEEP[1:]], RATE, "must be numbers"),
        ({"array": SWEEP}, RATE, "not dict"),
        (io.BytesIO(), None, "not BytesIO"),
        (None, None, "not NoneType"),
        (np.zeros((80, 9000)), RATE, "shape"),
        (SWEEP, "16k", "sample rate"),
        (SWEEP, float("nan"), "sample rate"),
        (SWEEP, SWEEP, "sample rate"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_a_wrong_python_input_gets_a_message(source, rate, cause):
    with pytest.raises(UserError, match=cause):
        Recording(source, rate)


def test_what_is_no_list_of_recordings_gets_a_message():
    with pytest.raises(UserError, match="as a list"):
        next(pieces_of(Sound(EXPECTED, RATE), None, 10))
