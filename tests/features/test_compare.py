import numpy as np
import opensmile
import pytest

from affetto.audio import Sound
from affetto.features.compare import Compare, column_names


@pytest.mark.parametrize("edition", ["IS13", "ComParE_2016"])
def test_the_columns_are_opensmiles_own_under_their_names(edition):
    samples = np.random.default_rng(0).normal(0, 0.1, 16_000).astype(np.float32)
    (row,) = Compare(kind="compare", edition=edition).extract([Sound(samples, 16_000)])
    theirs = opensmile.Smile(opensmile.FeatureSet[edition]).process_signal(samples, 16_000)
    np.testing.assert_array_equal(row, theirs[column_names(edition)])
