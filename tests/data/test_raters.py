from types import SimpleNamespace

import numpy as np
from made_corpora import cast_of

from affetto.data.manifest import Origin
from affetto.data.pool import Pool, pooled
from affetto.data.raters import ratings, single_ratings


def test_a_pools_map_renames_the_votes_of_its_own_corpus(tmp_path, monkeypatch):
    monkeypatch.setattr("affetto.data.pool.group_duplicates", lambda rows, *_: rows["clip"])
    monkeypatch.setattr("affetto.data.pool.by_content", lambda rows, _: rows)
    clips = cast_of([1], ["anger", "calm", "fear"], 1).assign(votes="calm anger fear")
    readings = {
        name: SimpleNamespace(
            manifest=clips.assign(corpus=name), origin=Origin(name=name, cast=name), prints={}
        )
        for name in "ab"
    }
    pool = Pool(corpora=("a", "b"), emotions="all", maps={"a": {"calm": "neutral", "fear": None}})
    rows, _ = pooled(pool, readings, tmp_path)
    assert dict(zip(rows["corpus"], rows["votes"], strict=True)) == {
        "a": "neutral|anger",
        "b": "calm anger fear",
    }


def test_a_cell_with_several_ratings_gives_each_raters():
    rows = cast_of([1], sentences=1).assign(arousal=["1|2|3", "4|NA", "5"])
    found = single_ratings(rows, "arousal", ratings(rows, "arousal", "own"))
    np.testing.assert_array_equal(found, [[1, 2, 3], [4, np.nan, np.nan], [5, np.nan, np.nan]])
