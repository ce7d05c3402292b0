"""An experiment from its recipe to its result: what the stages, the gate and Python all run."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from affetto.config import parse
from affetto.data.augment import Augmentation, augment
from affetto.data.dataset import Dataset
from affetto.data.manifest import is_original
from affetto.distribution import BUILT_IN
from affetto.errors import UserError
from affetto.evaluation.cross_corpus import FINAL, FoldModels, TrainingSet
from affetto.evaluation.cross_validation import Experiment, fit_folds, parse_experiment
from affetto.evaluation.metrics import compute_metrics, with_columns
from affetto.evaluation.protocols import HEARD_BEFORE, SplitSettings
from affetto.evaluation.results import CURVE_COLUMNS, Provenance, Result
from affetto.evaluation.splits import Split
from affetto.evaluation.training_record import TrainingRecord
from affetto.features.base import Features, parse_features
from affetto.features.store import FeatureSet
from affetto.files import digest
from affetto.models import KINDS
from affetto.models.base import Compute, LazyArrays
from affetto.models.transfer import Transfer
from affetto.versions import kind_versions, versions


@dataclass(frozen=True)
class Recipe:
    """All of an experiment's settings."""

    name: str
    experiment: Experiment
    features: Features
    split: SplitSettings
    augmentation: Augmentation | None = None

    @classmethod
    def of(cls, provenance: Provenance, *, bundle: bool) -> Self:
        """The recipe that made a stored result."""
        stored, name = provenance.parameters, provenance.experiment
        entry = {key: stored[key] for key in stored.keys() & Experiment.model_fields.keys()}
        entry |= {"features": name, "split": name, "bundle": bundle}
        copies = stored.get("augmentation")
        augmentation = parse(Augmentation, copies, name) if copies else None
        experiment = parse_experiment(entry, name)
        return cls(name, experiment, provenance.features, provenance.split, augmentation)

    def extract(self, data: Dataset, cache: Path) -> FeatureSet:
        """Features of the clips and of their augmented copies."""
        data = augment(data, self.augmentation, cache) if self.augmentation else data
        return FeatureSet.extract(data, self.features, cache)


@dataclass(frozen=True)
class Trained:
    result: Result
    models: FoldModels
    audit: dict[str, Any]  # what the two sides of each fold share


@dataclass(frozen=True)
class CrossValidation:
    """An experiment that is ready to train, so that its provenance is known beforehand."""

    name: str
    experiment: Experiment
    features: FeatureSet
    split: Split

    @cached_property
    def provenance(self) -> Provenance:
        features, split, kind = self.features, self.split, self.experiment.model.kind
        tested = split.settings.tested if split.partly_tested else None
        return Provenance(
            experiment=self.name,
            parameters={
                **self.experiment.model_dump(mode="json", exclude={"features", "split"}),
                "split": split.settings.model_dump(mode="json") | {"tested": tested},
                **features.settings,
            },
            data={
                "clips": _table_hash(features.data.frame.drop(columns="path")),
                "split": _table_hash(split.clips),
                "features": digest(sorted(path.name for path in features.arrays.contents)),
                **({"encoder": features.encoder} if features.encoder else {}),
            },
            code=digest(versions("cross-validation"), kind_versions("models", kind, KINDS)),
            classes=split.classes,
            origins=features.data.origins,
            protocol=self._protocol(),
        )

    def _protocol(self) -> str:
        """A model that starts from a built-in one has heard that model's speakers."""
        model, data = self.experiment.model, self.features.data
        if not isinstance(model, Transfer):
            return self.split.protocol
        start = TrainingRecord.read(BUILT_IN[model.start])
        assert start, "a built-in model has a record"
        if (
            parse_features(self.features.settings["features"], self.name)
            != start.provenance.features
        ):
            wanted = start.provenance.features.model_dump(mode="json")
            raise UserError(
                f"{self.name} starts from {model.start}, so it needs that model's features: "
                f"{json.dumps(wanted)}."
            )
        heard = start.assign(data.frame[is_original(data.frame)], data.origins)["fold"].isna()
        return HEARD_BEFORE if heard.any() else self.split.protocol

    def run(
        self,
        scratch: Path,
        compute: Compute = Compute(),  # noqa: B008
        on_fold: Callable[[int, list[dict[str, float]]], None] = lambda fold, curve: None,
    ) -> Trained:
        """Finished fits wait in `scratch`, for a run that is cut short."""
        data, classes = self.features.data, self.split.classes
        plan = self.split.plan(data.frame)
        inputs = LazyArrays(self.features.arrays, list(plan.rows["audio"]))
        done = fit_folds(
            self.experiment,
            plan,
            classes,
            inputs,
            scratch=scratch,
            weights={origin.name: origin.weight for origin in data.origins},
            compute=compute,
            on_fold=on_fold,
        )
        epochs = [{"fold": fold, **row} for fold, fit in done.fits.items() for row in fit.curve]
        curves = pd.DataFrame(epochs, columns=CURVE_COLUMNS).round(6)
        by = self.split.settings.by
        predictions = with_columns(done.predictions, data.frame, by)
        metrics = compute_metrics(predictions, by)
        if epochs:
            last = curves.groupby("fold")["train_accuracy"].last()
            metrics["train_accuracy"] = float(last.mean())
        details = [fit.details for fit in done.fits.values()]
        classifiers = done.folds | ({FINAL: done.final} if done.final else {})
        return Trained(
            Result(self.provenance, metrics, predictions, curves, details, self.split.notes),
            FoldModels(self.provenance, classifiers, TrainingSet.of(data.frame, plan), data.root),
            plan.audit,
        )


def _table_hash(table: pd.DataFrame) -> str:
    return hashlib.md5(table.to_csv(index=False).encode()).hexdigest()
