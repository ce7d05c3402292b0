"""Cross-corpus and robustness evaluation: each clip is scored by a model that never heard it."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import AfterValidator, NonNegativeInt

from affetto.audio.conditions import CONDITIONS
from affetto.config import Settings
from affetto.data.dataset import Dataset
from affetto.data.duplicates import Overlap, connected_groups, find_overlap
from affetto.data.labels import emotion_name, neutral_among
from affetto.data.manifest import Manifest, Origin, is_original, read_manifest, write_manifest
from affetto.data.probe import fingerprints
from affetto.data.speakers import UNNAMED, namesakes, speaker_key
from affetto.errors import UserError
from affetto.evaluation.metrics import check_by, compute_metrics, confusion, with_columns
from affetto.evaluation.results import Provenance
from affetto.evaluation.splits import Plan
from affetto.features.store import extract_features
from affetto.files import read_json, write_json
from affetto.models.base import LazyArrays
from affetto.models.calibration import Calibrated
from affetto.shards import Shards

FINAL = 0  # in place of a fold: the model that was fitted on all the clips
TRAINING_SET = "clips"  # its folder among an experiment's fits
MOSTLY = 0.5  # the share of copies from which a corpus is a training corpus under another name

DRAWS = 5  # of the clips that a speaker's model is adapted on


@dataclass(frozen=True)
class TrainingSet:
    """The original clips of an experiment's corpus, and what each of its models heard of them."""

    clips: Manifest  # also those outside the task, which can give a speaker away
    trained: pd.DataFrame  # clips by models: whether it was trained on the clip, or on a copy
    tested: pd.Series  # the fold that tested each clip, or -1

    @classmethod
    def of(cls, manifest: Manifest, plan: Plan) -> "TrainingSet":
        clips = manifest[is_original(manifest)].reset_index(drop=True)
        sources, names = plan.rows["source"], clips["clip"]
        trained, tested = {FINAL: names.isin(sources[plan.final])}, pd.Series(-1, clips.index)
        for fold, (train, test) in plan.folds.items():
            trained[fold] = names.isin(sources[train])
            tested[names.isin(sources[test])] = fold
        return cls(clips, pd.DataFrame(trained), tested)

    def write(self, folder: Path, origins: list[Origin]) -> None:
        write_manifest(folder, self.clips, origins)
        table = self.trained.astype(int).assign(tested=self.tested)
        table.to_csv(folder / "folds.csv", index=False)

    @classmethod
    def read(cls, folder: Path) -> "TrainingSet":
        table = pd.read_csv(folder / "folds.csv")
        tested = table.pop("tested")
        return cls(read_manifest(folder), table.rename(columns=int).astype(bool), tested)


@dataclass(frozen=True)
class FoldModels:
    """An experiment's model for each fold and for all the clips, and what each has seen."""

    provenance: Provenance
    classifiers: Mapping[int, Calibrated]
    training_set: TrainingSet
    root: Path  # from which the training clips' paths count

    def save(self, folder: Path) -> None:
        write_json(folder / "record.json", self.provenance.model_dump(mode="json"))
        self.training_set.write(folder / TRAINING_SET, self.provenance.origins)
        for fold, classifier in self.classifiers.items():
            classifier.save(folder / f"{f'fold{fold}' if fold else 'all'}.safetensors")

    @classmethod
    def load(cls, folder: Path, training_set: TrainingSet, root: Path) -> "FoldModels":
        provenance = Provenance(**read_json(folder / "record.json"))
        classifiers = {
            FINAL if path.stem == "all" else int(path.stem.removeprefix("fold")): (
                provenance.task.calibrated.load(provenance.model, path)
            )
            for path in folder.glob("*.safetensors")
        }
        return cls(provenance, classifiers, training_set, root)


def in_task(manifest: Manifest, provenance: Provenance, emotions: list[str] | None) -> Manifest:
    """The original clips that the experiment can be scored on, each with its `label`."""
    return provenance.task.labelled(
        manifest[is_original(manifest)], emotions, provenance.experiment
    )


def assign_models(
    clips: Manifest,
    origins: list[Origin],
    training: TrainingSet,
    provenance: Provenance,
    overlap: Overlap,
) -> pd.DataFrame:
    """For each clip its `kind`, and the `fold` whose model may score it, or NaN if none may.

    A `copy` of a training clip goes to the fold that tested it. Another clip of a `known` speaker
    goes to a fold that never heard them. The rest are `new`, or `unnamed` where nobody can tell.
    """
    ours, theirs = speaker_keys(clips, origins), speaker_keys(training.clips, provenance.origins)
    seen = _seen_speakers(ours, theirs, training, overlap)
    seen |= _possibly_seen(ours, theirs, training, overlap)
    known = seen[FINAL]
    possible = ~seen.all(axis=1) & (~known | provenance.unseen_speakers)
    fold = (~seen).idxmax(axis=1).where(possible).astype(float)

    copy, original = overlap.copies["ours"].to_numpy(), overlap.copies["theirs"].to_numpy()
    takes = training.trained.groupby(training.clips["recording"]).transform("any")
    takes = takes.loc[original].groupby(copy).any()
    testing = training.tested[original].groupby(copy).max()[takes[FINAL]]
    fold[testing.index] = [
        n if n > 0 and not takes.at[i, n] else np.nan for i, n in testing.items()
    ]

    kinds = {"copy": clips.index.isin(testing.index), "known": known, "unnamed": ours["key"] == ""}
    return pd.DataFrame({"fold": fold, "kind": np.select([*kinds.values()], [*kinds], "new")})


def scored(rows: Manifest) -> pd.Series:
    """Which assigned clips count. A score on other voices holds no copy of a training clip."""
    outside = (rows["fold"] == FINAL).any()
    return rows["fold"].notna() & ~((rows["kind"] == "copy") & outside)


def speaker_keys(clips: Manifest, origins: list[Origin]) -> pd.DataFrame:
    """Each clip with its `origin`, and the `key` of its speaker's name, less a pool's prefix."""
    prefix = f"^({'|'.join(re.escape(origin.cast) for origin in origins)})/"
    names = clips["speaker"].str.replace(prefix, "", regex=True).replace(UNNAMED, "")
    by_name = {origin.name: origin for origin in origins}
    return clips.assign(key=names.map(speaker_key), origin=[by_name[c] for c in clips["corpus"]])


def _seen_speakers(
    ours: pd.DataFrame, theirs: pd.DataFrame, training: TrainingSet, overlap: Overlap
) -> pd.DataFrame:
    """Clips by models: whether a chain of names, recordings or files leads to a training clip."""
    both = pd.concat({"ours": ours, "theirs": theirs})
    side = pd.Series(both.index.get_level_values(0), both.index)
    clip, take, person, corpus = (
        side + f" {column} " + both[column] for column in ("clip", "recording", "speaker", "corpus")
    )
    named = both["key"] != ""
    # A pool's folds hold its unnamed speakers out as one.
    people = named | ((side == "theirs") & (both["speaker"] != ""))
    names = pd.DataFrame({"corpus": corpus, "key": both["key"], "id": person})[named]
    sounds = pd.concat([overlap.copies, overlap.files])
    groups = clip.map(
        connected_groups(
            [
                *zip(clip, take, strict=True),
                *zip(clip[people], person[people], strict=True),
                *namesakes(dict(zip(corpus, both["origin"], strict=True)), names),
                *zip(clip["ours"][sounds["ours"]], clip["theirs"][sounds["theirs"]], strict=True),
            ]
        )
    )
    seen = training.trained.groupby(groups["theirs"]).any()
    return seen.reindex(groups["ours"], fill_value=False).set_axis(ours.index)


def _possibly_seen(
    ours: pd.DataFrame, theirs: pd.DataFrame, training: TrainingSet, overlap: Overlap
) -> pd.DataFrame:
    """Where two corpora have the same voices and one lacks names, a clip may be by any of them."""
    seen = pd.DataFrame(False, ours.index, training.trained.columns)
    for _, trained in theirs.groupby("corpus"):
        copies = overlap.copies["ours"][overlap.copies["theirs"].isin(trained.index)]
        for _, own in ours.groupby("corpus"):
            same_cast = own["origin"].iloc[0].cast == trained["origin"].iloc[0].cast
            if same_cast or own.index.isin(copies).mean() >= MOSTLY:
                doubtful = own.index[(own["key"] == "") | (trained["key"] == "").any()]
                seen.loc[doubtful, training.trained.loc[trained.index].any()] = True
    return seen


class Evaluation(Settings):
    experiment: str
    clips: str
    conditions: list[Literal["telephone", "noise", "room", "quiet", "padded"]] = []  # noqa: RUF012
    emotions: list[Annotated[str, AfterValidator(emotion_name)]] | None = None
    adapt_on: NonNegativeInt = 0  # unlabelled clips of each speaker
    neutral_on: NonNegativeInt = 0  # neutral clips of each speaker
    by: list[str] = []  # noqa: RUF012  # columns to give scores by


def evaluate_models(
    models: FoldModels, data: Dataset, settings: Evaluation, cache: Path
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The scores, with an account of the clips, and the predictions for the clips as they are."""
    from affetto.evaluation.training_record import without_pretraining  # it builds on this module

    provenance, training = models.provenance, models.training_set
    clips = data.frame[is_original(data.frame)]
    wanted = in_task(clips, provenance, settings.emotions)
    ours, theirs = _located(clips, data.root), _located(training.clips, models.root)
    overlap = find_overlap(ours, theirs, partial(fingerprints, cache=cache))
    assigned = assign_models(clips, data.origins, training, provenance, overlap)
    wanted = wanted.assign(**without_pretraining(assigned, clips, data.origins, provenance))

    def features(rows: Manifest, condition: str | None) -> Shards:
        extractor, alter = provenance.features, CONDITIONS[condition] if condition else None
        extractor.check_files(provenance.data.get("encoder", ""))
        return extract_features(replace(data, frame=rows), extractor, cache, alter)

    return Evaluator(data, wanted, models.classifiers, provenance).run(settings, features)


def _located(clips: Manifest, root: Path) -> Manifest:
    return clips.assign(path=[str(root / path) for path in clips["path"]])


@dataclass(frozen=True)
class Evaluator:
    data: Dataset
    wanted: Manifest  # with a `label`, a `kind`, and the `fold` whose model never heard the speaker
    models: Mapping[int, Any]  # calibrated for the task
    provenance: Provenance

    @cached_property
    def rows(self) -> Manifest:
        return self.wanted[scored(self.wanted)].astype({"fold": int})

    @property
    def classes(self) -> list[str]:
        return self.provenance.classes

    def run(
        self, settings: Evaluation, features: Callable[[Manifest, str | None], Any]
    ) -> tuple[dict[str, Any], pd.DataFrame]:
        """`features` gives some rows' arrays by their `audio`, under a condition or under none."""
        rows, found, task = self.rows, self._account(), self.provenance.task
        if rows.empty:
            return found, pd.DataFrame(columns=["clip", "speaker", "fold", "label", "predicted"])
        if not set(rows["fold"]) <= set(self.models):
            raise UserError(f"{found['experiment']} saves no model to try on another corpus.")
        check_by(self.data.frame, settings.by, self.data.name)
        arrays = features(rows, None)
        tables = {"clean": (clean := self.predict(arrays))}
        tables |= {name: self.predict(features(rows, name)) for name in settings.conditions}

        def score(table: pd.DataFrame) -> dict[str, Any]:
            return task.metrics(with_columns(table, self.data.frame, settings.by), settings.by)

        found["conditions"] = {name: score(table) for name, table in tables.items()}
        found["conditions"]["clean"] |= task.raters(clean, self.data.frame)
        predictions = with_columns(clean, self.data.frame, settings.by).sort_index()
        if not self.classes:  # the rest is about classes
            return found | {"target": task.target}, predictions
        for name, table in tables.items():
            same = float((table["predicted"] == clean["predicted"]).mean())
            found["conditions"][name]["same_label"] = same
        counts = confusion(clean, self.classes).loc[found["emotions"]]
        found["confusion"] = counts.to_dict("index")
        # Clips of one class would always be right if that were the only answer.
        if 1 < len(found["emotions"]) < len(self.classes):
            found["restricted"] = compute_metrics(self.predict(arrays, found["emotions"]))
        if adapted := self.adaptation(arrays, settings):
            found["adaptation"] = {kind: score(table) for kind, table in adapted.items()}
        return found, predictions

    def _account(self) -> dict[str, Any]:
        rows, left = self.rows, self.wanted.drop(index=self.rows.index)
        return {
            "experiment": self.provenance.experiment,
            "tested_on": [origin.name for origin in self.data.origins],
            "clips": len(rows),
            "scored": rows["kind"].value_counts().sort_index().to_dict(),
            "left_out": left["kind"].value_counts().sort_index().to_dict(),
            "outside_task": int(is_original(self.data.frame).sum()) - len(self.wanted),
            "emotions": [name for name in self.classes if name in set(rows["label"])],
            "answers": self.classes,
            "held_out": FINAL not in set(rows["fold"]),
            "conditions": {},
        }

    def predict(self, shards: Shards, answers: list[str] | None = None) -> pd.DataFrame:
        """A model may answer with any of its classes, as for a user, unless `answers` are given."""
        parts = self.rows.groupby("fold")
        return pd.concat(self._table(rows, self.models[n], shards, answers) for n, rows in parts)

    def _table(
        self,
        rows: Manifest,
        fitted: Any,
        arrays: Any,
        answers: list[str] | None = None,
    ) -> pd.DataFrame:
        outputs = fitted.outputs(LazyArrays(arrays, list(rows["audio"])))
        fitted = replace(fitted, allowed=np.isin(self.classes, answers)) if answers else fitted
        return self.provenance.task.table(rows, rows["fold"].iloc[0], fitted, outputs)

    def adaptation(self, shards: Shards, settings: Evaluation) -> dict[str, pd.DataFrame]:
        """Each speaker's model hears some of their clips, unlabelled or known to be neutral.

        After mixed or neutral clips it is tested on the others. Unlabelled clips of one emotion put
        that emotion at risk, so there it is tested on all of the speaker's, and on that emotion's.
        """
        rng, count = np.random.default_rng(0), settings.adapt_on
        tables: dict[str, list[pd.DataFrame]] = defaultdict(list)

        def adapted(enrolment: Manifest, tested: Manifest, label: int = -1) -> pd.DataFrame:
            inputs = [arrays[audio] for audio in enrolment["audio"]]
            model = self.models[enrolment["fold"].iloc[0]]
            own = model.adapted(inputs, np.full(len(inputs), label), neutral_among(self.classes))
            return self._table(tested, own, arrays)

        def on_the_others(kind: str, enrolment: Manifest, label: int = -1) -> None:
            if len(others := rows[~rows["recording"].isin(enrolment["recording"])]):
                tables[kind].append(adapted(enrolment, others, label))

        named = self.rows[~self.rows["speaker"].str.fullmatch(f"(.*/{UNNAMED})?")]
        for _, rows in named.groupby(["fold", "speaker"]) if count or settings.neutral_on else ():
            arrays = {audio: shards[audio].astype(np.float32) for audio in rows["audio"]}
            for _ in range(DRAWS if count and rows["recording"].nunique() > 1 else 0):
                on_the_others("mixed", rows.sample(min(count, len(rows) // 2), random_state=rng))
            for label, own in rows.groupby("label") if count else ():
                table = adapted(own.sample(min(count, len(own)), random_state=rng), rows)
                tables["one-emotion"].append(table)
                tables["that-emotion"].append(table[table["label"] == label])
            neutral = rows[rows["label"] == "neutral"]
            for _ in range(DRAWS if 0 < settings.neutral_on < len(neutral) else 0):
                enrolment = neutral.sample(settings.neutral_on, random_state=rng)
                on_the_others("neutral", enrolment, self.classes.index("neutral"))
        return {kind: pd.concat(own, ignore_index=True) for kind, own in tables.items()}
