"""Dealing groups of clips into folds, which are numbered from 1."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from affetto.corpora.manifest import Manifest


def deal_clips(groups: pd.Series, strata: pd.Series, count: int, seed: int) -> pd.Series:
    """Deal small groups at random, each stratum in turn, so that folds differ by one at most."""
    shuffled = strata.groupby(groups).first().sample(frac=1, random_state=seed)
    order = shuffled.sort_values(kind="stable").index
    return groups.map(pd.Series(np.arange(len(order)) % count + 1, index=order))


def deal_groups(
    rows: Manifest, groups: pd.Series, count: int, seed: int, fixed: Mapping[str, int]
) -> pd.Series:
    """Deal groups of any size around the `fixed` ones, evening out classes and genders.

    Each group, the weightiest first, goes to the fold that has least of what it brings.
    A class weighs the same however rare it is, so its few speakers are parted first.
    """
    classes, genders = (_shares(groups, rows[column]) for column in ("label", "gender"))
    names = classes.index
    size = groups.value_counts(normalize=True)[names].to_numpy()[:, None]
    weight = np.sqrt(classes.shape[1] / genders.shape[1])
    brings = np.hstack([classes, genders * weight, size])
    gender = genders.to_numpy().argmax(axis=1)
    luck = np.random.default_rng(seed).permutation(len(names))
    heft = np.square(brings).sum(axis=1).round(12)
    load, voices = np.zeros((count, brings.shape[1])), np.zeros((count, genders.shape[1]), bool)
    folds = {}
    for group in np.lexsort((luck, gender, -heft, ~names.isin(list(fixed)))):
        if names[group] in fixed:
            fold = fixed[names[group]] - 1
        else:
            fold = np.lexsort(((load @ brings[group]).round(12), voices[:, gender[group]]))[0]
        load[fold] += brings[group]
        voices[fold, gender[group]] = True
        folds[names[group]] = int(fold) + 1
    return groups.map(folds)


def _shares(groups: pd.Series, values: pd.Series) -> pd.DataFrame:
    counts = values.groupby([groups, values]).size().unstack(fill_value=0)
    return counts / counts.sum()
