from math import log2

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.utils.estimator_checks import check_estimator

from affetto.models import MDLDiscretizer, discretisation


def plain_cuts(values, labels):
    """Fayyad and Irani's recursion, as they state it."""

    def bits(part):
        return entropy(np.bincount(part), base=2)

    def gain(cut):
        sides = labels[values <= cut], labels[values > cut]
        return bits(labels) - sum(len(side) * bits(side) for side in sides) / len(labels)

    distinct = np.unique(values)
    if len(distinct) < 2:
        return []
    cut = max((distinct[1:] + distinct[:-1]) / 2, key=lambda cut: round(gain(cut), 9))
    low = values <= cut
    whole, left, right = (len(set(p)) * bits(p) for p in (labels, labels[low], labels[~low]))
    delta = log2(3 ** len(set(labels)) - 2) - whole + left + right
    if gain(cut) <= max(1e-9, (log2(len(labels) - 1) + delta) / len(labels)):
        return []
    return [*plain_cuts(values[low], labels[low]), cut, *plain_cuts(values[~low], labels[~low])]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 80), st.integers(1, 5))
def test_cuts_are_those_of_the_plain_recursion(seed, clips, classes):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=clips)
    rows = np.rint(2 * labels[:, None] + random.normal(size=(clips, 3)) * [0.2, 0.7, 2])
    found = MDLDiscretizer().fit(rows, labels).cut_points_
    assert [cuts.tolist() for cuts in found] == [plain_cuts(column, labels) for column in rows.T]


def test_bins_do_not_depend_on_how_columns_are_blocked(monkeypatch):
    labels = np.arange(60) % 3
    rows = labels[:, None] + np.random.default_rng(0).normal(size=(60, 7)) / 3
    together = MDLDiscretizer().fit_transform(rows, labels)
    monkeypatch.setattr(discretisation, "BLOCK_VALUES", 130)
    assert together.max() >= 2
    assert np.array_equal(MDLDiscretizer().fit_transform(rows, labels), together)


def test_a_value_on_a_cut_is_in_the_lower_bin_and_new_extremes_in_the_outer_ones():
    bins = MDLDiscretizer().fit(np.arange(10)[:, None], list("aaaaabbbbb"))
    assert bins.transform([[-99], [4.5], [4.51], [99]]).ravel().tolist() == [0, 0, 1, 1]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_is_a_scikit_learn_transformer():
    check_estimator(MDLDiscretizer())
