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
from affetto.errors import UserError
from affetto.evaluation.cross_corpus import FINAL, FoldModels, TrainingSet
from affetto.evaluation.cross_validation import Experiment, FoldFits, fit_folds, parse_experiment
from affetto.evaluation.metrics import with_columns
from affetto.evaluation.protocols import HEARD_BEFORE, SplitSettings
from affetto.evaluation.results import CURVE_COLUMNS, Provenance, Result
from affetto.evaluation.search import BUNDLE, NestedSearch, search_space, with_choices
from affetto.evaluation.seeds import spread
from affetto.evaluation.splits import Plan, Split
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

    @property
    def bundle_features(self) -> dict[str, Any]:
        """The settings of the bundle's features, with the layers that a search chose for it."""
        settings, search = (
            self.result.provenance.parameters["features"],
            self.result.metrics.get("search"),
        )
        layers = search and search["chosen"][BUNDLE]["settings"].get("layers")
        return settings | ({"layers": layers} if layers else {})


@dataclass(frozen=True)
class CrossValidation:
    """An experiment that is ready to train, so that its provenance is known beforehand."""

    name: str
    experiment: Experiment
    features: FeatureSet
    split: Split

    @cached_property
    def extractor(self) -> Features:
        return parse_features(self.features.settings["features"], self.name)

    @property
    def searched(self) -> bool:
        return bool(search_space(self.experiment, self.extractor))

    @cached_property
    def provenance(self) -> Provenance:
        features, split, kind = self.features, self.split, self.experiment.model.kind
        tested = split.settings.tested if split.partly_tested else None
        settings = self.experiment.model_dump(mode="json", exclude={"features", "split"})
        extraction = dict(features.settings["features"])
        if choices := extraction.pop("layer_choices", None):
            extraction["layers"] = choices
        if self.searched:
            settings["model"] |= self.experiment.space
            settings["search"] = self.experiment.search.model_dump()
        return Provenance(
            experiment=self.name,
            parameters={
                **settings,
                "split": split.settings.model_dump(mode="json") | {"tested": tested},
                **features.settings | {"features": extraction},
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
        start = TrainingRecord.built_in(model.start)
        if self.extractor != start.provenance.features:
            wanted = start.provenance.features.model_dump(mode="json")
            raise UserError(
                f"{self.name} starts from {model.start}, so it needs that model's features: "
                f"{json.dumps(wanted)}."
            )
        heard = start.assign(data.frame[is_original(data.frame)], data.origins)["fold"].isna()
        leaky = self.split.protocol.startswith("leaky-")  # the graver fault, which must not be lost
        return HEARD_BEFORE if heard.any() and not leaky else self.split.protocol

    def run(
        self,
        scratch: Path,
        compute: Compute = Compute(),  # noqa: B008
        on_fold: Callable[[int, list[dict[str, float]]], None] = lambda fold, curve: None,
    ) -> Trained:
        """Finished fits wait in `scratch`, for a run that is cut short."""
        data, experiment = self.features.data, self.experiment
        provenance = self.provenance  # it may refuse the recipe, which should cost no fit
        plan = self.split.plan(data.frame)
        done, search = self._fit(experiment, plan, scratch, compute, on_fold)
        epochs = [{"fold": fold, **row} for fold, fit in done.fits.items() for row in fit.curve]
        curves = pd.DataFrame(epochs, columns=CURVE_COLUMNS).round(6)
        by = self.split.settings.by
        predictions = with_columns(done.predictions, data.frame, by)
        metrics = plan.task.metrics(predictions, by) | plan.task.raters(predictions, data.frame)
        if len(last := curves.groupby("fold")["train_accuracy"].last().dropna()):
            metrics["train_accuracy"] = float(last.mean())
        if experiment.seeds:
            tables = {experiment.seed: done.predictions}
            for seed in experiment.seeds[1:]:
                again = self._fit(self._repeat(seed), plan, scratch / f"seed{seed}", compute)
                tables[seed] = again[0].predictions
            metrics["seeds"] = spread(tables, plan.task.measure)
        details = [fit.details for fit in done.fits.values()]
        classifiers = done.folds | ({FINAL: done.final} if done.final else {})
        models = FoldModels(provenance, classifiers, TrainingSet.of(data.frame, plan), data.root)
        if search:
            metrics["search"], models = search, with_choices(models, search["chosen"])
        result = Result(provenance, metrics, predictions, curves, details, self.split.notes)
        return Trained(result, models, plan.audit)

    def _repeat(self, seed: int) -> Experiment:
        """Only its answers count. Calibration changes no class, unless fits share rounding."""
        matters = self.split.task.target or self.experiment.model.together > 1
        folds = self.experiment.inner_folds if matters else 0
        return self.experiment.model_copy(
            update={"seed": seed, "bundle": False, "inner_folds": folds}
        )

    def _fit(
        self,
        experiment: Experiment,
        plan: Plan,
        scratch: Path,
        compute: Compute,
        on_fold: Callable[[int, list[dict[str, float]]], None] = lambda fold, curve: None,
    ) -> tuple[FoldFits, dict[str, Any]]:
        """With the summary of any search."""
        inputs = LazyArrays(self.features.arrays, list(plan.rows["audio"]))
        weights = {origin.name: origin.weight for origin in self.features.data.origins}
        clips = plan, inputs
        if self.searched:
            search = NestedSearch(experiment, self.extractor, *clips, scratch, weights, compute)
            return search.fit(on_fold), search.summary()
        done = fit_folds(
            experiment, *clips, scratch=scratch, weights=weights, compute=compute, on_fold=on_fold
        )
        return done, {}


def _table_hash(table: pd.DataFrame) -> str:
    return hashlib.md5(table.to_csv(index=False).encode()).hexdigest()
