"""Assigning speakers or clips to folds, which are numbered from 1 and hold as a corpus grows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import PositiveInt, ValidationError

from affetto.config import Settings
from affetto.data.duplicates import connected_groups
from affetto.data.manifest import Manifest
from affetto.errors import UserError, some
from affetto.evaluation.protocols import SplitSettings
from affetto.files import write_json
from affetto.models.base import rating_bins

USUAL_FOLDS = 6
MOST_FOR_EACH = 10  # speakers, up to which `auto` leaves out one at a time
# The actors that EmoBox tests in each of its folds of RAVDESS.
BENCHMARK = [
    (1, 11, 20, 21),
    (4, 10, 12, 14),
    (8, 9, 19, 23),
    (3, 5, 7, 24),
    (2, 15, 16, 18),
    (6, 13, 17, 22),
]


def assign_clips(groups: pd.Series, strata: pd.Series, count: int, seed: int) -> pd.Series:
    """Assign small groups at random, each stratum in turn, so that folds differ by one at most."""
    shuffled = _binned(strata).groupby(groups).first().sample(frac=1, random_state=seed)
    order = shuffled.sort_values(kind="stable").index
    return groups.map(pd.Series(np.arange(len(order)) % count + 1, index=order))


def assign_groups(
    rows: Manifest, groups: pd.Series, count: int, seed: int, fixed: Mapping[str, int]
) -> pd.Series:
    """Assign groups of any size around the `fixed` ones, evening out classes and genders.

    Each group, the weightiest first, goes to the fold that has least of what it brings.
    A class weighs the same however rare it is, so its few speakers are parted first.
    """
    classes, genders = (_shares(groups, _binned(rows[column])) for column in ("label", "gender"))
    names = classes.index
    size = groups.value_counts(normalize=True)[names].to_numpy()[:, None]
    weight = np.sqrt(classes.shape[1] / genders.shape[1])
    shares = np.hstack([classes, genders * weight, size])
    gender = genders.to_numpy().argmax(axis=1)
    shuffled = np.random.default_rng(seed).permutation(len(names))
    norms = np.square(shares).sum(axis=1).round(12)
    load, voices = np.zeros((count, shares.shape[1])), np.zeros((count, genders.shape[1]), bool)
    folds = {}
    for group in np.lexsort((shuffled, gender, -norms, ~names.isin(list(fixed)))):
        if names[group] in fixed:
            fold = fixed[names[group]] - 1
        else:
            fold = np.lexsort(((load @ shares[group]).round(12), voices[:, gender[group]]))[0]
        load[fold] += shares[group]
        voices[fold, gender[group]] = True
        folds[names[group]] = int(fold) + 1
    return groups.map(folds)


def _binned(labels: pd.Series) -> pd.Series:
    """Ratings are evened out over the folds by their quantiles, as classes are by name."""
    rated = labels.dtype == float
    return pd.Series(rating_bins(labels.to_numpy()), labels.index) if rated else labels


def _shares(groups: pd.Series, values: pd.Series) -> pd.DataFrame:
    counts = values.groupby([groups, values]).size().unstack(fill_value=0)
    return counts / counts.sum()


def speaker_folds(
    rows: Manifest, corpus: Manifest, settings: SplitSettings, earlier: Mapping[str, int]
) -> pd.Series:
    """Give each clip a fold, so that no speaker is in two and each keeps their `earlier` one.

    A recording of the `corpus` shows two names to be one voice, even if the task leaves it out.
    """
    groups = linked_groups(corpus, "speaker")[rows.index]
    if groups.nunique() < 2:
        shared = corpus[corpus.groupby("recording")["speaker"].transform("nunique") > 1]
        raise UserError(
            f"No speaker of {settings.clips} can be held out, since they all share recordings: "
            f"{some(shared.sort_values('recording')['clip'])}. Remove the copies."
        )
    if settings.folds == "benchmark":
        earlier = {**earlier, **_benchmark(rows, settings.clips)}
    # Of speakers whom a recording now joins, the one with most clips keeps their fold.
    held = rows["speaker"].map(earlier).groupby(groups).value_counts()
    fixed = {group: int(fold) for group, fold in held.sort_values(kind="stable").index}
    if len(fixed) == groups.nunique() and len(set(fixed.values())) == 1:
        fixed = {}
    count = max([_count(settings, groups.nunique()), *fixed.values()])
    return assign_groups(rows, groups, count, settings.seed, fixed)


def linked_groups(rows: Manifest, column: str) -> pd.Series:
    """Speakers, or sentences, that share a recording are one group: a copy would leak."""
    first = rows.groupby("recording")[column].transform("first")
    return rows[column].map(connected_groups(set(zip(rows[column], first, strict=True))))


def corpus_folds(rows: Manifest, pool: Manifest, name: str) -> pd.Series:
    """A fold for each corpus. Corpora of the `pool` that share voices or recordings get one."""
    if rows["corpus"].nunique() < 2:
        raise UserError(
            f"`protocol: corpora` leaves out each corpus of a pool in turn, and {name} has only "
            f"{some(rows['corpus'].unique())} for this task. Use `protocol: speakers`."
        )
    groups = linked_corpora(pool)[rows.index]
    if groups.nunique() < 2:
        raise UserError(
            f"No corpus of {name} can be left out, since they all share speakers or recordings. "
            "If only the speakers' names agree, give each corpus its own `voices`."
        )
    return groups.rank(method="dense").astype(int)


def linked_corpora(rows: Manifest) -> pd.Series:
    """Each clip's corpus, under one name for those that share voices or recordings."""
    # A pool puts the cast before a speaker's name, and one cast's unnamed voice may be any of them.
    casts = rows["speaker"].str.replace("/.*", "", regex=True)
    pairs = set()
    for shared in (rows["recording"], casts[casts != ""]):
        own = rows["corpus"][shared.index]
        pairs |= set(zip(own, own.groupby(shared).transform("first"), strict=True))
    return rows["corpus"].map(connected_groups(pairs))


def _count(settings: SplitSettings, speakers: int) -> int:
    if isinstance(settings.folds, int):
        return min(settings.folds, speakers)
    if settings.folds == "each" or (settings.folds == "auto" and speakers <= MOST_FOR_EACH):
        return speakers
    return USUAL_FOLDS


def _benchmark(rows: Manifest, corpus: str) -> dict[str, int]:
    folds = {
        f"{pool}{actor:02}": fold
        for fold, actors in enumerate(BENCHMARK, start=1)
        for actor in actors
        for pool in ("", "ravdess/")
    }
    if not rows["speaker"].isin(folds).any():
        raise UserError(f"`folds: benchmark` is for RAVDESS, not {corpus}. Use `folds: auto`.")
    return folds


class SpeakerFolds(Settings):
    settings: dict[str, Any]
    folds: dict[str, PositiveInt]


def read_speaker_folds(path: Path, settings: SplitSettings) -> dict[str, int]:
    """Nothing, once the settings have changed."""
    if not path.exists():
        return {}
    try:
        stored = SpeakerFolds.model_validate_json(path.read_bytes())
    except ValidationError:
        raise UserError(
            f"{path} is damaged. Restore it from git, or delete it to assign the folds anew."
        ) from None
    return stored.folds if stored.settings == _assigned_by(settings) else {}


def write_speaker_folds(path: Path, settings: SplitSettings, folds: dict[str, int]) -> None:
    write_json(path, SpeakerFolds(settings=_assigned_by(settings), folds=folds).model_dump())


def _assigned_by(settings: SplitSettings) -> dict[str, Any]:
    later = {"tested", "train_on", "test_on", "by"}  # these act on folds that are already made
    return settings.model_dump(mode="json", exclude=later, exclude_defaults=True)
