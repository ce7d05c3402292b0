import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
from made_corpora import read

from affetto.audio import Sound, read_sound
from affetto.audio.files import sounds_in
from affetto.data import duplicates
from affetto.data.demo import build_demo
from affetto.data.manifest import audit_duplicates


def write_altered(source, folder):
    sound = read_sound(source)
    samples, narrow = sound.samples, sound.at(16_000).samples
    louder = np.clip(1.2 * samples / np.abs(samples).max(), -1, 1)
    soundfile.write(folder / "resampled.wav", sound.at(8000).samples, 8000)
    soundfile.write(folder / "louder.wav", louder, sound.rate)
    soundfile.write(folder / "padded.wav", np.pad(samples, (12_345, 40_000)), sound.rate)
    soundfile.write(folder / "encoded.mp3", narrow, 16_000)
    soundfile.write(folder / "encoded.ogg", narrow, 16_000, subtype="OPUS")


def repeated(folder):
    return audit_duplicates(read(folder, "folders").manifest)["repeated"]


def check_altered_copies_are_joined(originals, folder):
    for name in ("takes", "copies"):
        (folder / name).mkdir(parents=True)
    for file in originals:
        shutil.copy(file, folder / "takes")
    write_altered(originals[0], folder / "copies")
    copies = [f"copies/{file.name}" for file in sounds_in(folder / "copies")]
    clips = [*copies, f"takes/{originals[0].name}"]
    assert repeated(folder) == [{"clips": clips, "identical": False, "differ_in": ["emotion"]}]


def test_altered_copies_of_generated_speech_are_one_recording(tmp_path):
    build_demo(tmp_path / "demo", speakers=2, takes=1)
    check_altered_copies_are_joined(sounds_in(tmp_path / "demo"), tmp_path / "own")


def test_altered_copies_of_real_speech_are_joined_and_repetitions_are_not(corpora, tmp_path):
    # Actor 11 has the two repetitions that are most alike in all of RAVDESS.
    actor = [file for file in sounds_in(corpora / "ravdess") if file.stem.endswith("-11")]
    check_altered_copies_are_joined(actor, tmp_path)


def test_the_doubled_take_of_ravdess_is_found(corpora, tmp_path):
    (tmp_path / "happy").mkdir()
    for file in sounds_in(corpora / "ravdess"):
        if file.stem.startswith("03-01-03") and file.stem.endswith("-07"):
            shutil.copy(file, tmp_path / "happy")
    (group,) = repeated(tmp_path)
    assert group["identical"]
    assert [clip[6:26] for clip in group["clips"]] == [f"03-01-03-01-02-0{n}-07" for n in (1, 2)]


@pytest.mark.parametrize("level", [0, 0.5])
def test_hums_and_room_noise_are_not_one_recording(tmp_path, level):
    (tmp_path / "neutral").mkdir()
    hum = level * np.sin(2 * np.pi * 220 * np.arange(8000) / 8000)
    for seed in range(4):
        hiss = np.random.default_rng(seed).normal(0, 0.001, 8000)
        soundfile.write(tmp_path / f"neutral/{seed}.wav", hum + hiss, 8000)
    assert repeated(tmp_path) == []


def test_the_search_finds_neighbours_among_more_clips_than_a_leaf_holds(monkeypatch):
    monkeypatch.setattr(duplicates, "LEAF", 64)
    chance = np.random.default_rng(0)
    ripples = chance.normal(size=(2000, 448))
    ripples[1000:1100] = ripples[:100] + chance.normal(0, 0.4, (100, 448))
    ripples /= np.linalg.norm(ripples, axis=1, keepdims=True)
    assert duplicates._alike(ripples) == {(n, n + 1000) for n in range(100)}


@pytest.mark.parametrize("copied", [False, True])
def test_the_same_sounds_are_searched_once_and_others_anew(tmp_path, monkeypatch, copied):
    noises = np.random.default_rng(0).normal(0, 0.1, (3, 16_000))
    noises[1] = noises[0] / 2 if copied else noises[1]
    prints = {f"{n}": duplicates.fingerprint(Sound.of(x, 16_000)) for n, x in enumerate(noises)}
    clips = pd.DataFrame({"audio": [*prints], "path": [*prints], "start": 0.0, "seconds": 1.0})
    expected = ["0", "0" if copied else "1", "2"]
    assert list(duplicates.group_duplicates(clips, prints, tmp_path)) == expected
    assert list(duplicates.group_duplicates(clips[1:], prints, tmp_path)) == ["1", "2"]
    monkeypatch.delattr(duplicates, "_alike")
    assert list(duplicates.group_duplicates(clips, prints, tmp_path)) == expected
