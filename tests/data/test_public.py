import pytest
from made_corpora import cells, frame_of, noise, write_sounds

from affetto.data.dataset import Dataset
from affetto.data.origins import NO_USER
from affetto.errors import UserError


def write_texts(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def ocean(tmp_path):
    clips = ["0001/000010011", "0001/000010035", "9600/096000023"]
    write_sounds(tmp_path, [f"WAVE/SPEAKER{clip}.WAV" for clip in clips])
    texts = {"train/spk2gender": "0001\tm\n", "train/spk2age": "0001 6\n"}
    texts["train/text"] = "000010011\tWE CALL IT\n000010035\tZERO\n"
    texts["train/wav.scp"] = "".join(f"{c[5:]}\tWAVE/SPEAKER{c}.WAV\n" for c in clips[:2])
    return write_texts(tmp_path, texts)


def test_speechocean_is_the_clips_that_it_lists_and_all_are_neutral(ocean):
    found = cells(frame_of(ocean), "emotion", "speaker", "gender", "age", "split", "sentence")
    assert found == [f"neutral 0001 male 6 train {text}" for text in ("WE CALL IT", "ZERO")]
    origin = Dataset.read(ocean).origins[0]
    assert (origin.credit[:11], origin.acted) == ("speechocean", False)


def test_labels_that_a_user_gives_such_a_corpus_are_read(ocean):
    write_texts(ocean, {"train/utt2emo": "000010011 sad\n000010035 angry\n"})
    assert list(Dataset.read(ocean).frame["emotion"]) == ["sadness", "anger"]


@pytest.mark.parametrize("place", ["dev-clean/60/121082", "librispeech_dev"])
def test_read_audiobooks_are_neutral_in_either_layout(tmp_path, place):
    write_sounds(tmp_path, [f"{place}/60-121082-0001.flac"])
    texts = {"SPEAKERS.TXT": ";ID |SEX| SUBSET\n60  | M | dev-clean | 20.18 | |A|B\n"}
    write_texts(tmp_path, texts | {f"{place}/60-121082.trans.txt": "60-121082-0001 HE SAID\n"})
    found = cells(frame_of(tmp_path), "emotion", "speaker", "gender", "sentence")
    assert found == ["neutral 60 male HE SAID"]
    origin = Dataset.read(tmp_path).origins[0]
    assert (origin.licence, origin.acted) == ("CC BY 4.0", False)


@pytest.mark.parametrize("name", ["012345678.wav", "2024-11-0001.flac"])
def test_a_users_numbered_files_are_no_public_corpus(tmp_path, name):
    with pytest.raises(UserError, match="is in no emotion's folder"):
        Dataset.read(write_sounds(tmp_path, [name]))
    assert (
        Dataset.read(write_texts(tmp_path, {"t.csv": f"file,emotion\n{name},sad"}))
        .origins[0]
        .credit
        == ""
    )


def test_renamed_clips_of_tess_keep_their_speaker_and_emotion(tmp_path):
    write_sounds(tmp_path, ["new/9testOAF_young_fear4.wav", "YAF_sad/YAF_lid_sad.wav"])
    found = cells(frame_of(tmp_path), "speaker", "emotion", "sentence")
    assert found == ["YAF sadness lid", "OAF fear young"]


def test_emospeech_needs_a_user_a_label_and_a_word(tmp_path):
    user = "a" * 56
    names = [
        f"{start}-1-{user}" for start in ("go-safe-calm", "go-safe-None", "background-safe-calm")
    ]
    write_sounds(tmp_path, [f"{name}.wav" for name in [*names, f"no-safe-calm-1-{NO_USER}"]])
    assert cells(frame_of(tmp_path), "sentence", "emotion") == ["go calm"]


def test_banglasers_misnamed_clip_is_left_out(tmp_path):
    name = "03-01-05-01-01-03-03.wav"
    write_sounds(tmp_path, [f"Actor 03/{name}", "Actor 30/03-01-01-01-03-01-30.wav"])
    (tmp_path / "Actor 19").mkdir()
    (tmp_path / "Actor 19" / name).write_bytes(noise("another"))
    assert cells(frame_of(tmp_path), "speaker", "gender") == ["03 male", "30 female"]


def test_emotale_has_mean_ratings_and_votes_beside_each_raters_own(tmp_path):
    write_sounds(tmp_path, ["wav/DK_001_A_1.wav"])
    table = (
        "file,a1_A,a1_V,a1_D,a1_cat,a2_A,a2_V,a2_D,a2_cat\nDK_001_A_1.wav,4.0,1.5,3,A,4.5,2.5,,N"
    )
    frame = frame_of(write_texts(tmp_path, {"annotations.csv": table}))
    found = cells(frame, "arousal", "valence", "dominance", "a2_A", "votes")
    assert found == ["4.25 2.0 3.0 4.5 anger neutral"]


def test_crema_d_has_the_votes_of_those_who_only_listened(tmp_path):
    write_sounds(tmp_path, ["AudioWAV/1001_IEO_HAP_LO.wav"])
    rows = ['"",A,D,F,H,N,S,fileName', "100002,0,0,0,1,2,0,{0}", "200002,0,0,0,9,0,0,{0}"]
    table = "\n".join(rows).format("1001_IEO_HAP_LO")
    write_texts(tmp_path, {"processedResults/tabulatedVotes.csv": table})
    assert cells(frame_of(tmp_path), "emotion", "votes") == ["happiness happiness neutral neutral"]
    write_texts(tmp_path, {"processedResults/tabulatedVotes.csv": table.replace(",1,", ",x,")})
    with pytest.raises(UserError, match=r"tabulatedVotes\.csv, row 2"):
        Dataset.read(tmp_path)
