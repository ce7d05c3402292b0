"""Cross-validation, the one loop for all models. A fold learns from its training side alone."""

import json
import mmap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from itertools import chain
from operator import not_
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, SerializeAsAny, field_validator, model_validator
from safetensors.numpy import load_file

from affetto.config import Settings, parse
from affetto.data.labels import neutral_among
from affetto.data.manifest import Manifest, is_original
from affetto.errors import UserError
from affetto.evaluation.folds import assign_clips, assign_groups, linked_corpora, linked_groups
from affetto.evaluation.space import LISTS, Search, Space, parse_model
from affetto.evaluation.splits import Plan
from affetto.models.base import Compute, Examples, Job, Model, Training
from affetto.models.calibration import (
    Calibrated,
    CalibratedClassifier,
    Fitted,
    ModelOutputs,
    with_own_scale,
)
from affetto.parallel import cluster_address, forked_map, one_blas_thread, parallel_map, thread_map
from affetto.progress import reporting
from affetto.shards import SUFFIX, found, keep, write_arrays

Done = tuple[Training, ModelOutputs]
HeldOut = tuple[ModelOutputs, np.ndarray]  # with the numbers of their rows


class Experiment(Settings):
    features: str
    split: str
    model: SerializeAsAny[Model]
    seed: NonNegativeInt = 0
    inner_folds: int = Field(0, ge=0)  # of a fold's training speakers, to calibrate its model
    bundle: bool = True
    # These are left out of dumps, or at their defaults, since the digests of stored runs cover one.
    seeds: tuple[NonNegativeInt, ...] = Field(
        (), exclude_if=not_
    )  # if several; `seed` is the first
    search: Search = Field(Search(), exclude=True)
    _space: Space = {}  # noqa: RUF012

    @property
    def space(self) -> Space:
        """The model's searched settings. `model` has the first value of each."""
        return self._space

    @model_validator(mode="before")
    @classmethod
    def _one_seed_or_several(cls, entry: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(seeds := entry.get("seeds", entry.get("seed")), LISTS):
            return entry
        if "seeds" in entry and isinstance(entry.get("seed"), LISTS):
            raise ValueError("both `seed` and `seeds` list the seeds. Take one out.")
        if not (seeds := list(seeds)) or any(seeds.count(seed) > 1 for seed in seeds):
            raise ValueError("a list of seeds must have at least one, and none twice.")
        return entry | {"seed": seeds[0], "seeds": seeds if seeds[1:] else ()}

    @field_validator("inner_folds")
    @classmethod
    def _none_or_several(cls, count: int) -> int:
        if count == 1:
            raise ValueError("it must be 0, for none, or from 2 up.")
        return count


def parse_experiment(entry: dict[str, Any], where: str) -> Experiment:
    model, space = parse_model(entry.get("model"), f"{where}.model")
    experiment = parse(Experiment, entry | {"model": model}, where)
    experiment._space = space
    return experiment


@dataclass(frozen=True)
class FoldFits:
    predictions: pd.DataFrame
    fits: dict[int, Training]
    folds: dict[int, Calibrated]
    final: Calibrated | None  # on all the clips, calibrated on the folds' unseen speakers


@one_blas_thread()
def fit_folds(
    experiment: Experiment,
    plan: Plan,
    inputs: Sequence[np.ndarray],
    *,
    scratch: Path,
    weights: Mapping[str, float] = {},
    compute: Compute = Compute(),  # noqa: B008
    on_fold: Callable[[int, list[dict[str, float]]], None] = lambda fold, curve: None,
) -> FoldFits:
    """`inputs` go with the plan's rows, and `weights` with its corpora.

    Finished fits wait in `scratch`, for a run that is cut short.
    """
    rows, protocol, model = plan.rows, plan.audit["protocol"], experiment.model
    examples = examples_of(plan, model, inputs, weights)
    labels, by_corpus = examples.labels, protocol == "corpora"
    leaked = examples if protocol == "leaky-select-first" else None

    def task(name: str, train: np.ndarray, test: np.ndarray, watched: bool = False) -> FitTask:
        watch = examples[test] if watched else None
        checkpoint = None if cluster_address() else scratch / f"{name}.ckpt"  # nodes share no disk
        job = Job(examples[train], experiment.seed, watch, leaked, checkpoint, compute)
        return FitTask(name, model, job, examples[test].inputs)

    tasks, inner = [], {}
    for fold, (train, test) in plan.folds.items():
        inner[fold] = inner_folds(rows, train, experiment.inner_folds, experiment.seed, by_corpus)
        tasks.append(task(f"fold{fold}", train, test, watched=True))
        tasks += [task(f"fold{fold}_{n}", *sides) for n, sides in enumerate(inner[fold])]
    bundled = is_bundled(experiment, plan)
    # Where fits share their sums, one more costs little, and to leave it out changes the rounding.
    if bundled or model.together > 1:
        tasks.append(task("all", plan.final, np.zeros(len(rows), bool)))

    def calibrated(fit: Training, held_out: list[HeldOut]) -> Calibrated:
        return _calibrated(plan.task.calibrated(model, fit.weights), held_out, examples, by_corpus)

    def answerable(outputs: ModelOutputs, train: np.ndarray, test: np.ndarray) -> HeldOut:
        """A clip of a class that its model never saw tells nothing of how sure to be."""
        seen = plan.task.answerable(labels[train], labels[test])
        return ModelOutputs(outputs.logits[seen], outputs.ood_score[seen]), np.flatnonzero(test)[
            seen
        ]

    fits, folds, tested, tables = {}, {}, [], []
    with fitting(tasks, scratch) as done:
        for fold, (train, test) in plan.folds.items():
            fits[fold], outputs = next(done)
            on_fold(fold, fits[fold].curve)
            held_out = [answerable(next(done)[1], *sides) for sides in inner[fold]]
            folds[fold] = calibrated(fits[fold], held_out)
            # A side that is only there to be tested calibrates nothing.
            tested += [answerable(outputs, train, test)] if plan.final.all() else held_out
            tables.append(plan.task.table(rows[test], fold, folds[fold], outputs))
        final = [calibrated(fit, tested) for fit, _ in done]
    return FoldFits(pd.concat(tables).sort_index(), fits, folds, final[0] if bundled else None)


def examples_of(
    plan: Plan, model: Model, inputs: Sequence[np.ndarray], weights: Mapping[str, float]
) -> Examples:
    rows = plan.rows
    corpora = rows["corpus"].to_numpy() if rows["corpus"].nunique() > 1 else None
    clip_weights = rows["corpus"].map(lambda corpus: weights.get(corpus, 1.0)).to_numpy()
    more = {"speakers": rows["speaker"].to_numpy(), "corpora": corpora, "weights": clip_weights}
    return plan.task.examples(rows, inputs, model, **more)


def is_bundled(experiment: Experiment, plan: Plan) -> bool:
    return experiment.bundle and not plan.audit["protocol"].startswith("leaky-")


def inner_folds(
    rows: Manifest, train: np.ndarray, count: int, seed: int, by_corpus: bool = False
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Masks that part a fold's training side again: by corpus or speaker, where it has several."""
    if not count:
        return []
    original = is_original(rows).to_numpy()
    own = rows[train & original]
    voices = linked_groups(own, "speaker")
    if by_corpus and (corpora := linked_corpora(rows)[own.index]).nunique() > 1:
        voices = corpora
    if voices.nunique() > 1:
        assigned = assign_groups(own, voices, min(count, voices.nunique()), seed, {})
    else:
        assigned = assign_clips(own["recording"], own["label"], count, seed)
    fold = rows["source"].map(assigned.set_axis(own["clip"])).to_numpy()
    sides = [(train & (fold != n), train & (fold == n) & original) for n in sorted(set(assigned))]
    return [(rest, held) for rest, held in sides if rows["label"][rest].nunique() > 1]


def _calibrated(
    classifier: Calibrated, held_out: list[HeldOut], examples: Examples, by_corpus: bool
) -> Calibrated:
    """`by_corpus`, each corpus counts alike: it is one new language and microphone."""
    if not any(len(rows) for _, rows in held_out):
        return classifier
    outputs, parts = zip(*held_out, strict=True)
    rows, joined = np.concatenate(parts), ModelOutputs.joined(outputs)
    labels, speakers = examples.labels[rows], examples.speakers[rows]
    if not by_corpus or examples.corpora is None:
        return classifier.calibrated(joined, labels, speakers)
    corpora = pd.factorize(examples.corpora[rows])[0]
    weights = 1 / np.bincount(corpora)[corpora]
    fitted = classifier.calibrated(joined, labels, speakers, weights)
    if not (isinstance(fitted, CalibratedClassifier) and fitted.model.adaptable):
        return fitted
    # A corpus that is neutral throughout stands for ordinary speech.
    neutral = pd.Series(examples.labels == neutral_among(list(examples.names)))
    ordinary = neutral.groupby(examples.corpora).transform("all").to_numpy()[rows]
    if ordinary.all() or not ordinary.any():
        return fitted
    return fitted.with_everyday_prior(joined, labels, weights, ordinary)


@dataclass(frozen=True)
class FitTask:
    name: str
    model: Model
    job: Job
    held_out: Sequence[np.ndarray]
    trial: bool = False  # of a search, in which a training that diverges only loses


@contextmanager
def fitting(
    tasks: list[FitTask], scratch: Path, title: str = "Fitting"
) -> Iterator[Iterator[Done]]:
    """The tasks' results in their order, each as soon as it is there."""
    # Forked workers write to this memory too.
    shares = np.frombuffer(mmap.mmap(-1, 8 * len(tasks)))
    tasks = [replace(t, job=replace(t.job, progress=shares[n:][:1])) for n, t in enumerate(tasks)]
    size, kept = tasks[0].model.together, {task.name: found(scratch, task.name) for task in tasks}
    # A group is solved again as a whole, so that a resumed run rounds as an unbroken one does.
    groups = [tasks[at : at + size] for at in range(0, len(tasks), size)]
    groups = [group for group in groups if not all(kept[task.name] for task in group)]
    lacking = {task.name for group in groups for task in group}
    shares[:] = [task.name not in lacking for task in tasks]

    def results(fresh: Iterator[Done]) -> Iterator[Done]:
        for task in tasks:
            done = next(fresh) if task.name in lacking else _read(kept[task.name][0])
            if not kept[task.name]:
                keep(scratch, task.name, SUFFIX, partial(_write, done))
            task.job.progress[0] = 1
            yield done

    with _started(groups) as fresh, reporting(title, shares.mean):
        yield results(chain.from_iterable(fresh))


def _started(groups: list[list[FitTask]]) -> AbstractContextManager[Iterator[list[Done]]]:
    # Fits that share work fill the cores, and take less time than sending their clips would.
    if not groups or (first := groups[0][0]).model.together > 1:
        return nullcontext(map(_fit, groups))
    if cluster_address():
        return nullcontext(parallel_map(_fit, groups, gpu=True))
    for library in first.model.libraries:
        import_module(library)
    return forked_map(_fit, groups, first.model.side_by_side(first.job))


def _fit(tasks: list[FitTask]) -> list[Done]:
    # Ray hands arrays over read-only.
    jobs = [replace(t.job, progress=np.require(t.job.progress, requirements="W")) for t in tasks]
    fits = tasks[0].model.fit_together(jobs)
    finite = all(np.isfinite(row["train_loss"]) for fit in fits for row in fit.curve)
    if not finite and not tasks[0].trial:
        raise UserError("The training diverged. Lower the model's `learning_rate`.")
    mapper = thread_map if tasks[1:] else map
    return list(mapper(_finished, zip(tasks, fits, strict=True)))


def _finished(fitted: tuple[FitTask, Training]) -> Done:
    task, fit = fitted
    fit = replace(fit, weights=with_own_scale(task.model, fit.weights, task.job.train))
    if not task.held_out:
        return fit, ModelOutputs(np.empty((0, task.job.train.classes)), np.empty(0))
    return fit, Fitted(task.model, fit.weights).outputs(task.held_out)


def _write(done: Done, path: Path) -> None:
    fit, outputs = done
    notes = np.frombuffer(json.dumps([fit.curve, fit.details]).encode(), np.uint8)
    write_arrays(fit.weights | {"notes": notes, **vars(outputs)}, path)


def _read(path: Path) -> Done:
    arrays = load_file(path)
    notes = json.loads(arrays.pop("notes").tobytes())
    outputs = ModelOutputs(arrays.pop("logits"), arrays.pop("ood_score"))
    return Training(arrays, *notes), outputs
