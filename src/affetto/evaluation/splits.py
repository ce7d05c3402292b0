"""A split: the fold of every clip, and from that the two sides of every fold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from affetto.data.labels import in_order
from affetto.data.manifest import Manifest, is_original
from affetto.data.raters import ratings
from affetto.data.selection import check_map, matching
from affetto.errors import UserError, some
from affetto.evaluation.folds import (
    USUAL_FOLDS,
    assign_clips,
    assign_groups,
    corpus_folds,
    linked_groups,
    speaker_folds,
)
from affetto.evaluation.metrics import check_by
from affetto.evaluation.protocols import GIVEN_SHARED, Folds, SplitSettings, audit_leakage, labelled
from affetto.evaluation.sides import BOTH, NEITHER, TEST, TRAIN, assign_sides, shared_speakers
from affetto.evaluation.tasks import Task, task_of
from affetto.files import check_format, read_json, write_json

FORMAT = 2  # 1, unless it uses a protocol or a setting that format 1 lacks
IDENTITY = ["clip", "audio", "emotion"]
NUMBERS = ["fold", "sentence_fold"]  # 0 where there is none


@dataclass(frozen=True)
class Plan:
    rows: Manifest  # those that take part, under their own index, with a `label`
    folds: Folds  # the masks over `rows` that train and test
    audit: dict[str, Any]
    final: np.ndarray  # the mask that the bundle is fitted on: all rows but those only to be tested
    task: Task


@dataclass(frozen=True)
class Split:
    settings: SplitSettings
    protocol: str  # the settings', or what it became for lack of speakers to hold out
    # IDENTITY, NUMBERS and `label`, which is empty outside the task. If `sided`, also `side`.
    clips: pd.DataFrame
    notes: list[str] = field(default_factory=list)  # on what became of the clips

    @property
    def classes(self) -> list[str]:
        """None, for regression."""
        return [] if self.settings.target else in_order(filter(None, self.clips["label"].unique()))

    @property
    def task(self) -> Task:
        return task_of(self.settings, self.classes)

    @property
    def partly_tested(self) -> bool:
        """Whether `tested` leaves any fold out."""
        tested = (self.clips["label"] != "") & (_sides(self.clips) != TRAIN)
        folds = self.clips.loc[tested, NUMBERS].drop_duplicates()
        return (self.settings.tested or len(folds)) < len(folds)

    def speaker_folds(self, manifest: Manifest) -> dict[str, int]:
        """Each speaker's fold, where the protocol holds speakers out."""
        if not self.protocol.startswith("speakers"):
            return {}
        fold = self.clips["fold"]
        return fold[fold > 0].groupby(manifest["speaker"]).first().to_dict()

    def plan(self, manifest: Manifest) -> Plan:
        """The audited folds of these clips and their copies."""
        self._check(manifest)
        own = self.clips.set_index("clip").loc[manifest["source"]].set_axis(manifest.index)
        own = own[own["label"] != ""]
        rows = manifest.loc[own.index].assign(label=own["label"].astype(self.task.dtype))
        trainable, tested = _sides(own) != TEST, _sides(own) != TRAIN
        testable = is_original(rows).to_numpy() & tested
        if self.protocol == "leaky-augment-first":
            takes = rows["recording"].where(testable, rows["clip"])
            own = own.assign(fold=_clip_folds(rows, takes, self.settings))
            testable = testable | True
        fold, sentence = (own[column].to_numpy() for column in NUMBERS)
        cells = sorted(set(zip(fold[tested].tolist(), sentence[tested].tolist(), strict=True)))
        folds = {
            (f - 1) * int(sentence.max()) + s if s else f: (
                (fold != f) & ((sentence != s) | (s == 0)) & trainable,
                (fold == f) & (sentence == s) & testable,
            )
            for f, s in cells[: self.settings.tested]
        }
        for number, (train, _) in folds.items():
            if rows["label"][train].nunique() < 2:
                more = "corpora that" if self.protocol == "corpora" else "speakers who"
                other = "speakers" if self.protocol == "corpora" else "clips"
                raise UserError(
                    f"Fold {number} of {self.settings.clips} leaves fewer than two "
                    f"{self.task.kinds} to train on. "
                    f"Add {more} have them, or use `protocol: {other}`."
                )
        audit = audit_leakage(rows, folds, self.protocol, self.classes)
        return Plan(
            rows, folds, audit | {"notes": [*self.notes, *audit["notes"]]}, trainable, self.task
        )

    def _check(self, manifest: Manifest) -> None:
        originals = manifest[is_original(manifest)]
        ours, theirs = (set(map(tuple, t[IDENTITY].to_numpy())) for t in (self.clips, originals))
        unsplit = set(manifest["source"]) - set(self.clips["clip"])
        if odd := sorted({clip for clip, *_ in ours ^ theirs} | unsplit):
            raise UserError(
                f"The split is of {self.settings.clips}, and the features are of other clips: they "
                f"differ in {some(odd, 3)}. In params.yaml, give both the same `clips`."
            )


def make_split(manifest: Manifest, settings: SplitSettings, earlier: Mapping[str, int]) -> Split:
    """`earlier` has the folds that speakers were given before the corpus grew."""
    originals = manifest[is_original(manifest)]
    rows = labelled(originals, settings)
    protocol: str = settings.protocol
    check_by(originals, settings.by, settings.clips)
    notes = check_map(originals["emotion"], settings.map, settings.clips)
    if settings.target:
        chosen = originals[matching(originals, settings.where, settings.clips)]
        if blanks := ratings(chosen, settings.target, settings.clips).isna().sum():
            notes.append(f"Clips left out, as their {settings.target} is blank: {blanks:,}.")
    labels = rows["label"].astype(str)
    clips = originals[IDENTITY].assign(label=labels, fold=0, sentence_fold=0)
    if settings.sided:
        sides, more = assign_sides(rows, settings)
        clips = clips.assign(label=labels[sides != NEITHER], side=sides)
        notes += more
    if protocol.startswith("speakers") and rows["speaker"].nunique() < 2:
        protocol = "clips"
    if protocol == "given":
        clips["fold"] = (sides == TEST).astype(int)
        if shared := shared_speakers(rows, originals, sides):
            protocol, notes = GIVEN_SHARED, notes + shared
    elif protocol == "corpora":
        clips["fold"] = folds = corpus_folds(rows, originals, settings.clips)
        together = (sorted(own) for own in rows["corpus"].groupby(folds).unique() if len(own) > 1)
        notes += [
            f"Left out together, as they share voices or recordings: {some(x)}." for x in together
        ]
    elif protocol.startswith("speakers"):
        clips["fold"] = speaker_folds(rows, originals, settings, earlier)
    else:
        clips["fold"] = _clip_folds(rows, rows["recording"], settings)
    if protocol.endswith("sentences"):
        clips["sentence_fold"] = _sentence_folds(rows, settings)
    clips = clips.fillna({"label": "", "side": NEITHER, **dict.fromkeys(NUMBERS, 0)})
    return Split(settings, protocol, clips.astype(dict.fromkeys(NUMBERS, int)), notes)


def _sides(clips: pd.DataFrame) -> np.ndarray:
    return clips["side"].to_numpy() if "side" in clips else np.full(len(clips), BOTH)


def _clip_folds(rows: Manifest, takes: pd.Series, settings: SplitSettings) -> pd.Series:
    count = settings.folds if isinstance(settings.folds, int) else USUAL_FOLDS
    strata = rows["label"] if settings.stratified else pd.Series("", rows.index)
    return assign_clips(takes, strata, count, settings.seed)


def _sentence_folds(rows: Manifest, settings: SplitSettings) -> pd.Series:
    groups = linked_groups(rows, "sentence")
    if (rows["sentence"] == "").any() or groups.nunique() < 2:
        raise UserError(
            f"speakers-and-sentences needs two sentences or more, and one for every clip of "
            f"{settings.clips}. Give a `sentence` column, or use `protocol: speakers`."
        )
    count = min(settings.sentence_folds, groups.nunique())
    return assign_groups(rows.assign(gender=""), groups, count, settings.seed, {})


def write_split(folder: Path, split: Split) -> None:
    settings = split.settings.model_dump()
    newer = (
        split.protocol == "corpora" or settings.keys() - SplitSettings(clips="").model_dump().keys()
    )
    about = {"format": FORMAT if newer else 1, "protocol": split.protocol, "settings": settings}
    write_json(folder / "split.json", about | ({"notes": split.notes} if split.notes else {}))
    split.clips.to_csv(folder / "folds.csv", index=False)


def read_split(folder: Path) -> Split:
    about = read_json(folder / "split.json")
    check_format("split", folder, about["format"], FORMAT)
    clips = pd.read_csv(folder / "folds.csv", dtype=str, keep_default_na=False)
    settings = SplitSettings(**about["settings"])
    clips = clips.astype(dict.fromkeys(NUMBERS, int))
    return Split(settings, about["protocol"], clips, about.get("notes", []))
