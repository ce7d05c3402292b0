import numpy as np
import psutil
import pytest

from affetto import shards
from affetto.errors import UserError
from affetto.shards import Shards, adopt, cached, publish

KEYS = [str(number) for number in range(300)]


def fill(cache, keys, recipe="recipe"):
    asked = []

    def compute(missing):
        asked.extend(missing)
        return (np.full((2, 100), int(key), np.float32) for key in missing)

    found = cached(cache, recipe, keys, compute)
    assert all((found[key] == int(key)).all() for key in keys)
    return found, asked


def size(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


def test_ten_more_clips_cost_their_own_work_and_space(tmp_path):
    fill(tmp_path, KEYS[:290])
    files, before = set(tmp_path.iterdir()), size(tmp_path)
    assert fill(tmp_path, KEYS)[1] == KEYS[290:]
    assert files < set(tmp_path.iterdir())
    assert size(tmp_path) - before < 11 / 290 * before


def test_another_recipe_shares_nothing(tmp_path):
    fill(tmp_path, KEYS)
    assert fill(tmp_path, KEYS, "another")[1] == KEYS


def test_a_damaged_shard_is_computed_again_and_never_read(tmp_path):
    path = fill(tmp_path, KEYS)[0].places["299"]
    path.write_bytes(path.read_bytes()[:-4] + bytes(4))
    with pytest.raises(UserError, match="is damaged"):
        Shards.of(tmp_path)
    assert fill(tmp_path, KEYS)[1] == KEYS[shards.SHARD_CLIPS :]


def test_pulled_shards_are_not_computed_again(tmp_path):
    (output := tmp_path / "output").mkdir()
    publish(fill(tmp_path / "theirs", KEYS)[0], KEYS, output)
    adopt(tmp_path / "ours", output.iterdir())
    assert fill(tmp_path / "ours", KEYS)[1] == []


def test_a_newer_format_is_refused_by_name(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(shards, "FORMAT", 99)
        fill(tmp_path, KEYS)
    with pytest.raises(UserError, match="feature cache has format 99"):
        Shards.of(tmp_path)


def test_a_withdrawn_clip_leaves_the_output(tmp_path):
    (output := tmp_path / "output").mkdir()
    fill(tmp_path / "cache", KEYS)
    publish(fill(tmp_path / "cache", KEYS[1:])[0], KEYS[1:], output)
    assert set(Shards.of(output).places) == set(KEYS[1:])


def test_open_files_do_not_grow_with_the_clips(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_CLIPS", 1)
    before = psutil.Process().num_fds()
    found, _ = fill(tmp_path, KEYS)
    assert len(found.contents) == len(KEYS)
    assert psutil.Process().num_fds() - before < 100
