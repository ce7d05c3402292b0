import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import normalized_mutual_info_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from affetto.models import CFSSelector, MDLDiscretizer
from affetto.models.selection import Correlations


@pytest.mark.parametrize("clips", [63, 64, 65, 300])
def test_correlations_are_symmetric_uncertainties(clips):
    random = np.random.default_rng(clips)
    rows, labels = random.integers([2, 3, 5, 9], size=(clips, 4)), random.integers(4, size=clips)
    correlations = Correlations(rows, labels)
    pairs = [(labels, correlations.with_class), (rows[:, 2], correlations.with_column(2))]
    for one, found in pairs:
        expected = [normalized_mutual_info_score(one, column) for column in rows.T]
        assert found == pytest.approx(expected, abs=1e-6)


def test_a_pipeline_keeps_what_tells_the_class_once_and_by_name():
    random = np.random.default_rng(0)
    high, fast = random.integers(2, size=(2, 200))
    table = pd.DataFrame({"noise": random.random(200), "pitch": high, "twin": high, "pace": fast})
    pipeline = make_pipeline(MDLDiscretizer(), CFSSelector(discrete=True))
    kept = pipeline.set_output(transform="pandas").fit_transform(table, 2 * high + fast)
    assert list(kept) == ["pitch", "pace"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_is_a_scikit_learn_transformer():
    check_estimator(CFSSelector())
