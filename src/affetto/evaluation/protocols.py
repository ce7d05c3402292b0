"""Evaluation protocols: which clips take part, and what may never be on both sides of a fold."""

from numbers import Integral
from operator import not_
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field, field_validator, model_validator

from affetto.config import Settings
from affetto.data.labels import emotion_name, gender_name, in_order, label_key, spelt_as
from affetto.data.manifest import Manifest
from affetto.data.raters import ratings
from affetto.data.selection import Filter, LabelMap, mapped, matching
from affetto.errors import Faults, UserError, some

Protocol = Literal[
    "speakers",
    "speakers-and-sentences",
    "corpora",
    "given",
    "clips",
    "leaky-augment-first",
    "leaky-select-first",
]
# What `given` becomes where its sides share speakers, or may.
GIVEN_SHARED = "given-shared-speakers"
HEARD_BEFORE = "heard-in-pretraining"  # whatever the split: the model that it starts from had them

VALENCE = {
    **dict.fromkeys(["happiness", "surprise"], "positive"),
    **dict.fromkeys(["neutral", "calm"], "neutral"),
    **dict.fromkeys(["sadness", "anger", "fear", "disgust", "guilt"], "negative"),
}

Folds = dict[int, tuple[np.ndarray, np.ndarray]]

THINGS = {
    "speaker": "speaker",
    "sentence": "sentence",
    "recording": "recording",
    "audio": "sound",
    "source": "source clip",
}
# What each protocol keeps on one side of a fold.
KEPT_APART = {
    "speakers": ("speaker", "recording", "audio", "source"),
    "speakers-and-sentences": ("speaker", "sentence", "recording", "audio", "source"),
    "corpora": ("corpus", "speaker", "recording", "audio", "source"),
    "given": ("speaker", "recording", "audio", "source"),
    GIVEN_SHARED: ("recording", "audio", "source"),
    "clips": ("recording", "audio", "source"),
    "leaky-select-first": ("recording", "audio", "source"),
    "leaky-augment-first": (),
}


class SplitSettings(Settings):
    clips: str
    protocol: Protocol = "speakers"
    folds: int | Literal["benchmark", "each", "auto"] = "auto"
    tested: int | None = Field(default=None, ge=1)  # only the first so many folds
    seed: int = Field(default=0, ge=0)
    stratified: bool = True  # where clips are split, not speakers
    sentence_folds: int = Field(default=3, ge=2)
    emotions: tuple[Annotated[str, AfterValidator(emotion_name)], ...] | None = None
    gender: Annotated[str, AfterValidator(gender_name)] | None = None
    labels: Literal["emotion", "gender-valence"] = "emotion"
    # These are left out of dumps at their defaults, since the digests of stored runs cover a dump.
    target: str = Field(default="", exclude_if=not_)  # a column of ratings, for regression
    map: LabelMap = Field(default={}, exclude_if=not_)
    where: Filter = Field(default={}, exclude_if=not_)
    train_on: Filter = Field(default={}, exclude_if=not_)
    test_on: Filter = Field(default={}, exclude_if=not_)
    column: str = Field(default="", exclude_if=not_)  # which says train, dev or test, under `given`
    dev: Literal["train", "test", "unused"] = Field(
        default="train", exclude_if=lambda use: use == "train"
    )
    by: tuple[str, ...] = Field(default=(), exclude_if=not_)  # columns to give scores by

    @property
    def sided(self) -> bool:
        """Whether some clips may only train, or only be tested."""
        return bool(self.protocol == "given" or self.train_on or self.test_on)

    @field_validator("by", mode="before")
    @classmethod
    def _one_or_several(cls, by: Any) -> Any:
        return [by] if isinstance(by, str) else by

    @field_validator("folds", mode="before")
    @classmethod
    def _a_count_or_a_name(cls, folds: Any) -> Any:
        if folds in ("benchmark", "each", "auto") or (
            isinstance(folds, Integral) and int(folds) >= 2
        ):
            return folds
        raise ValueError("it must be a number from 2 up, benchmark, each or auto.")

    @model_validator(mode="after")
    def _fit_the_protocol(self) -> Self:
        protocol, given = self.protocol, self.protocol == "given"
        if self.folds == "each" and not protocol.startswith(("speakers", "corpora")):
            raise ValueError(f"`folds: each` leaves out speakers, and {protocol} does not.")
        if protocol in ("given", "corpora") and self.folds not in ("auto", "each", "benchmark"):
            raise ValueError(f"`protocol: {protocol}` makes its own folds. Take `folds` out.")
        if self.target and self.labels != "emotion":
            raise ValueError(f"`target` and `labels: {self.labels}` each say what is learnt.")
        if given and not self.column:
            raise ValueError("`protocol: given` needs the `column` that says train, dev or test.")
        if not given and (self.column or self.dev != "train"):
            raise ValueError("`column` and `dev` are for `protocol: given`.")
        if (self.train_on or self.test_on) and (given or protocol.startswith("leaky-")):
            raise ValueError(f"`train_on` and `test_on` do not go with `protocol: {protocol}`.")
        return self


def task_labels(manifest: Manifest, settings: SplitSettings) -> pd.Series:
    """Each clip's class under `map`, `emotions`, `gender` and `labels`, or "" outside the task.

    This serves for any corpus. `where`, `train_on` and `test_on` play no part: they choose among
    the split's own clips, and do not say what a class is.
    """
    labels, gender = mapped(manifest["emotion"], settings.map), manifest["gender"]
    inside = labels != ""
    if settings.gender:
        inside &= gender == settings.gender
    if settings.emotions:
        inside &= labels.map(label_key).isin(list(map(label_key, settings.emotions)))
    if settings.labels == "gender-valence":
        inside &= labels.isin(list(VALENCE)) & (gender != "")
        labels = gender + "-" + labels.map(lambda label: VALENCE.get(label, ""))
    return labels.where(inside, "")


def labelled(manifest: Manifest, settings: SplitSettings) -> Manifest:
    """The rows of the task, with a `label`. Settings that these clips cannot meet are refused."""
    chosen = manifest[matching(manifest, settings.where, settings.clips)]
    return (_with_ratings if settings.target else _with_classes)(chosen, settings)


def rated(manifest: Manifest, settings: SplitSettings, name: str) -> Manifest:
    """The rows with a rating as their `label`, of any corpus. They need no emotion."""
    rows = manifest.assign(emotion=manifest["emotion"].replace("", "none"))
    rows = manifest[task_labels(rows, settings) != ""]
    return rows.assign(label=ratings(rows, settings.target, name)).dropna(subset="label")


def _with_ratings(chosen: Manifest, settings: SplitSettings) -> Manifest:
    if settings.gender:
        _having(chosen, "gender", [settings.gender], settings.clips)
    if settings.emotions:
        emotions = chosen.assign(emotion=mapped(chosen["emotion"], settings.map))
        _having(emotions, "emotion", list(settings.emotions), settings.clips)
    rows = rated(chosen, settings, settings.clips)
    if rows["label"].nunique() < 2:
        has = f"only the value {rows['label'].iloc[0]:g}" if len(rows) else "only blanks"
        raise UserError(
            f"The column {settings.target} of {settings.clips} has {has}, and a model needs "
            "ratings that differ. Choose another target."
        )
    return rows


def _with_classes(chosen: Manifest, settings: SplitSettings) -> Manifest:
    rows = chosen.assign(emotion=mapped(chosen["emotion"], settings.map))
    rows = rows[rows["emotion"] != ""]
    if settings.gender:
        rows = _having(rows, "gender", [settings.gender], settings.clips)
    if settings.emotions:
        rows = _having(rows, "emotion", list(settings.emotions), settings.clips)
    if settings.labels == "gender-valence":
        _check_gender_valence(rows)
    labels = task_labels(chosen, settings)[rows.index]
    if labels.nunique() < 2:
        has = f"only the class {labels.iloc[0]}" if len(labels) else "no class"
        raise UserError(
            f"{settings.clips} has {has} for this task, and a model needs two to tell apart."
            + " To learn a column of ratings, name it with --target." * labels.empty
        )
    return chosen.loc[rows.index].assign(label=labels)


def _having(rows: Manifest, column: str, wanted: list[str], corpus: str) -> Manifest:
    present = in_order(filter(None, rows[column]))
    wanted = list(spelt_as(pd.Series(wanted), present))
    if absent := [value for value in wanted if value not in present]:
        raise UserError(
            f"{corpus} has no clips with the {column} {some(absent)}. "
            f"It has: {some(present) or 'none given'}."
        )
    return rows[rows[column].isin(wanted)]


def _check_gender_valence(rows: Manifest) -> None:
    if unknown := sorted(set(rows["emotion"]) - set(VALENCE)):
        raise UserError(f"No valence is known for {some(unknown)}. List the others in `emotions`.")
    if unsaid := list(rows.loc[rows["gender"] == "", "clip"]):
        raise UserError(f"`labels: gender-valence` needs the gender of {some(unsaid, 3)}.")


def audit_leakage(
    rows: Manifest, folds: Folds, protocol: str, classes: list[str]
) -> dict[str, Any]:
    """Count what the two sides of each fold share, and stop at what the protocol forbids."""
    things = THINGS | ({"corpus": "corpus"} if protocol == "corpora" else {})
    codes = {column: pd.factorize(rows[column])[0] for column in things}
    known = {column: (rows[column] != "").to_numpy() for column in things}
    faults, findings = Faults(), []
    for fold, (train, test) in folds.items():
        shared = {}
        for column in things:
            trained = np.bincount(codes[column][train], minlength=len(rows)) > 0
            leaked = test & known[column] & trained[codes[column]]
            shared[column] = int(leaked.sum())
            if column in KEPT_APART[protocol] and leaked.any():
                others = train & np.isin(codes[column], codes[column][leaked])
                faults.add(
                    column,
                    f"Fold {fold} has the same {things[column]} on both sides: it tests "
                    f"{some(rows['clip'][leaked], 5)} and trains on "
                    f"{some(rows['clip'][others], 5)}. Make the split again from these clips.",
                )
        sizes = {"fold": fold, "train": int(train.sum()), "test": int(test.sum())}
        absent = {
            f"missing_from_{side}": sorted(set(classes) - set(rows["label"][mask].unique()))
            for side, mask in (("train", train), ("test", test))
        }
        left_out = {"corpora": sorted(rows["corpus"][test].unique())} if "corpus" in things else {}
        findings.append(sizes | left_out | absent | {"tested_clips_sharing": shared})
    faults.stop()
    return {"protocol": protocol, "folds": findings, "notes": _in_words(findings)}


def _in_words(findings: list[dict[str, Any]]) -> list[str]:
    notes = []
    for side, effect in (("train", "trained on, so never recognised,"), ("test", "tested")):
        lacking: dict[str, list[str]] = {}
        for finding in findings:
            name, corpora = str(finding["fold"]), " + ".join(finding.get("corpora", ()))
            if corpora and side == "test":  # corpora differ in their classes as a rule
                continue
            for label in finding[f"missing_from_{side}"]:
                lacking.setdefault(label, []).append(f"{name} ({corpora})" if corpora else name)
        for label, folds in lacking.items():
            where = f"fold{'s' * (len(folds) > 1)} {some(folds)}"
            notes.append(f"The class {label} is not {effect} in {where}.")
    return notes
