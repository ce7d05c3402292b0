"""Nested cross-validation: each fold, and the bundle, chooses its settings on its training side."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from affetto.errors import UserError
from affetto.evaluation.cross_corpus import FINAL, FoldModels
from affetto.evaluation.cross_validation import (
    Experiment,
    FitTask,
    FoldFits,
    examples_of,
    fit_folds,
    fitting,
    inner_folds,
    is_bundled,
)
from affetto.evaluation.space import Candidate, Space, candidates, configured
from affetto.evaluation.splits import Plan
from affetto.features.base import Features
from affetto.files import read_json, remove
from affetto.models.base import Compute, Job, LazyArrays
from affetto.models.calibration import Calibrated
from affetto.models.linear_probe import LinearProbe
from affetto.parallel import cluster_address, one_blas_thread, thread_map
from affetto.progress import progress
from affetto.shards import once

BUNDLE = "bundle"  # its name among the choices, beside `fold_1` and so on
MOST_PATHS = 4  # that are computed at once: each holds its clips

Sides = tuple[np.ndarray, np.ndarray]
Choices = dict[str, dict[str, Any]]  # by `side_name`: the `settings`, and their `inner_score`


def side_name(fold: int) -> str:
    return BUNDLE if fold == FINAL else f"fold_{fold}"


def search_space(experiment: Experiment, features: Features) -> Space:
    """Empty for an experiment that searches nothing."""
    layers = features.model_dump(mode="json").get("layer_choices")
    return experiment.space | ({"layers": layers} if layers else {})


@dataclass(frozen=True)
class LayerSlice:
    """Some layers of an embedding, whose layers' parts are equally wide and lie end to end."""

    start: int = 0
    stop: int = 1
    layers: int = 1

    @classmethod
    def of(cls, features: Features, candidate: Candidate) -> "LayerSlice":
        if "layers" not in candidate:
            return cls()
        (first, last), (low, high) = candidate["layers"], features.model_dump()["layers"]
        return cls(first - low, last - low + 1, high - low + 1)

    def __call__(self, inputs: Sequence[np.ndarray]) -> Sequence[np.ndarray]:
        return LazyArrays(_Sliced(inputs, self), range(len(inputs)))


@dataclass(frozen=True)
class _Sliced:
    inputs: Sequence[np.ndarray]
    part: LayerSlice

    def __getitem__(self, number: int) -> np.ndarray:
        width = (array := self.inputs[number]).shape[1] // self.part.layers
        return array[:, self.part.start * width : self.part.stop * width]


def with_choices(models: FoldModels, choices: Choices) -> FoldModels:
    """Each model with its own settings and layers, which its weights do not tell."""
    features, usual = models.provenance.features, models.provenance.model

    def chosen(fold: int, fitted: Calibrated) -> Calibrated:
        settings = choices[side_name(fold)]["settings"]
        layers = LayerSlice.of(features, settings)
        return replace(fitted, model=configured(usual, settings), reads=layers)

    return replace(models, classifiers={n: chosen(n, x) for n, x in models.classifiers.items()})


@dataclass(frozen=True)
class NestedSearch:
    """The arguments are those of `fit_folds`, with the features that the `inputs` are of."""

    experiment: Experiment
    features: Features
    plan: Plan
    inputs: Sequence[np.ndarray]
    scratch: Path
    weights: Mapping[str, float]
    compute: Compute

    @cached_property
    def candidates(self) -> list[Candidate]:
        experiment = self.experiment
        space = search_space(experiment, self.features)
        return candidates(space, experiment.search, experiment.seed)

    @cached_property
    def inner(self) -> dict[int, list[Sides]]:
        experiment, plan = self.experiment, self.plan
        trains = {fold: train for fold, (train, _) in plan.folds.items()}
        # As in `fit_folds`, to leave a fit out would change the rounding of those beside it.
        if is_bundled(experiment, plan) or experiment.model.together > 1:
            trains[FINAL] = plan.final
        how = experiment.search.folds, experiment.seed, plan.audit["protocol"] == "corpora"
        inner = {fold: inner_folds(plan.rows, train, *how) for fold, train in trains.items()}
        if few := [side_name(fold) for fold, sides in inner.items() if not sides]:
            raise UserError(
                f"The training clips of {few[0]} are too few to part again, so no setting can be "
                "searched. Give each setting one value, or add clips."
            )
        return inner

    @cached_property
    @one_blas_thread()
    def scores(self) -> pd.DataFrame:
        """Candidates by folds. It is NaN where a training diverged."""
        scores: dict[int, list[float]] = {}
        groups = list(self._groups())
        for step, group in enumerate(groups, 1):
            score = partial(self._score, group, f"Searching ({step} of {len(groups)})")
            kept = once(self.scratch, f"trial{group[0]}", ".json", score)
            scores |= zip(group, read_json(kept), strict=True)
        return pd.DataFrame(scores, index=list(self.inner), dtype=float).T.sort_index()

    @cached_property
    def best(self) -> dict[int, int]:
        """Each fold's candidate: of equals, the first."""
        if self.scores.isna().all().any():
            raise UserError("Every candidate diverged. Lower the model's `learning_rate`.")
        best = self.scores.idxmax().to_dict()
        bundled = is_bundled(self.experiment, self.plan)
        return {fold: number for fold, number in best.items() if fold != FINAL or bundled}

    def summary(self) -> dict[str, Any]:
        chosen = {side_name(fold): self._trial(fold, number) for fold, number in self.best.items()}
        return {"candidates": len(self.candidates), "chosen": chosen}

    def fit(self, on_fold: Callable[[int, list[dict[str, float]]], None]) -> FoldFits:
        """A plain cross-validation for each chosen candidate, of which each fold keeps its own."""
        done = {n: self._refit(n, on_fold) for n in sorted(set(self.best.values()))}
        own = {fold: done[self.best[fold]] for fold in self.plan.folds}
        tables = [x.predictions[x.predictions["fold"] == fold] for fold, x in own.items()]
        fits = {
            fold: replace(x.fits[fold], details=x.fits[fold].details | self._details(fold))
            for fold, x in own.items()
        }
        folds = {fold: x.folds[fold] for fold, x in own.items()}
        final = done[self.best[FINAL]].final if FINAL in self.best else None
        return FoldFits(pd.concat(tables).sort_index(), fits, folds, final)

    def _refit(self, number: int, on_fold: Callable[..., None]) -> FoldFits:
        candidate, folds = self.candidates[number], self.plan.folds
        model, bundle = configured(self.experiment.model, candidate), self.best.get(FINAL) == number
        # Logits under other settings have another scale, so they could not calibrate the bundle.
        if not bundle and model.together == 1:
            folds = {fold: sides for fold, sides in folds.items() if self.best[fold] == number}
        return fit_folds(
            self.experiment.model_copy(update={"model": model, "bundle": bundle}),
            replace(self.plan, folds=folds),
            LayerSlice.of(self.features, candidate)(self.inputs),
            scratch=self.scratch / f"chosen{number}",
            weights=self.weights,
            compute=self.compute,
            on_fold=lambda fold, curve: on_fold(fold, curve) if self.best[fold] == number else None,
        )

    def _trial(self, fold: int, number: int) -> dict[str, Any]:
        score = float(self.scores.at[number, fold])
        shown = None if np.isnan(score) else round(score, 6)
        return {"settings": self.candidates[number], "inner_score": shown}

    def _details(self, fold: int) -> dict[str, Any]:
        trials = [self._trial(fold, number) for number in range(len(self.candidates))]
        return {"fold": fold, "chosen": self.candidates[self.best[fold]], "trials": trials}

    def _groups(self) -> Iterator[list[int]]:
        """Candidates that are fitted at once: probes that differ only in their penalty."""
        from affetto.models.ridge_path import pays

        alike = defaultdict(list)
        for number, candidate in enumerate(self.candidates):
            alike[repr(candidate | {"ridge": None})].append(number)
        clips = max(train.sum() for sides in self.inner.values() for train, _ in sides)
        for group in alike.values():
            shared = type(self.experiment.model) is LinearProbe and pays(clips, len(group))
            yield from [group] if shared else ([number] for number in group)

    def _score(self, group: list[int], title: str, path: Path) -> None:
        """Only the scores are kept for a run that is cut short, since weights are large."""
        inputs = LayerSlice.of(self.features, self.candidates[group[0]])(self.inputs)
        model = configured(self.experiment.model, self.candidates[group[0]])
        examples = examples_of(self.plan, model, inputs, self.weights)
        criterion = self.plan.task.criterion
        scratch, tasks = self.scratch / f"fits{group[0]}", []
        for fold, sides in self.inner.items():
            for n, (train, held) in enumerate(sides):
                checkpoint = None if cluster_address() else scratch / f"{fold}_{n}.ckpt"
                job = Job(
                    examples[train], self.experiment.seed, None, None, checkpoint, self.compute
                )
                tasks.append(FitTask(f"{fold}_{n}", model, job, examples[held].inputs, trial=True))
        logits, scores = iter(self._logits(group, tasks, scratch, title)), []
        for sides in self.inner.values():
            labels = np.concatenate([examples.labels[held] for _, held in sides])
            joined = np.concatenate([next(logits) for _ in sides], axis=1)
            scores.append([criterion(labels, x) if np.isfinite(x).all() else None for x in joined])
        path.write_text(json.dumps(list(zip(*scores, strict=True))))
        remove(scratch)

    def _logits(
        self, group: list[int], tasks: list[FitTask], scratch: Path, title: str
    ) -> list[np.ndarray]:
        """For each task, candidates by held-out clips by classes."""
        from affetto.models.ridge_path import ridge_path

        if group[1:] and isinstance(probe := tasks[0].model, LinearProbe):
            ridges = [self.candidates[number]["ridge"] for number in group]
            paths = thread_map(
                lambda task: ridge_path(probe, task.job, task.held_out, ridges), tasks, MOST_PATHS
            )
            return list(progress(paths, title, len(tasks)))
        with fitting(tasks, scratch, title) as done:
            return [outputs.logits[None] for _, outputs in done]
