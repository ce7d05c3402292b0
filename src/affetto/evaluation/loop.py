"""The one evaluation loop. All that is learnt for a fold comes from its training side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, field_validator

from affetto.config import Settings
from affetto.corpora.manifest import Manifest, is_original
from affetto.evaluation.fitted import Fitted, Outputs
from affetto.evaluation.fitting import Task, fit_all
from affetto.evaluation.predictions import predictions
from affetto.evaluation.splits import Plan
from affetto.evaluation.splits.dealing import deal_clips, deal_groups
from affetto.evaluation.splits.speakers import linked_values
from affetto.models.base import Compute, Examples, Fit, Job, Model
from affetto.parallel import cluster_address


class Experiment(Settings):
    features: str
    split: str
    model: dict[str, Any]
    seed: NonNegativeInt = 0
    inner_folds: int = Field(0, ge=0)  # of a fold's training speakers, to calibrate its model
    bundle: bool = True

    @field_validator("inner_folds")
    @classmethod
    def _none_or_several(cls, count: int) -> int:
        if count == 1:
            raise ValueError("it must be 0, for none, or from 2 up.")
        return count


@dataclass(frozen=True)
class Outcome:
    predictions: pd.DataFrame
    fits: dict[int, Fit]
    folds: dict[int, Fitted]
    final: Fitted | None  # on all the clips, calibrated on the folds' unseen speakers


def cross_validate(
    experiment: Experiment,
    model: Model,
    plan: Plan,
    classes: list[str],
    inputs: Sequence[np.ndarray],
    *,
    scratch: Path,
    compute: Compute = Compute(),  # noqa: B008
    on_fold: Callable[[int, list[dict[str, float]]], None] = lambda fold, curve: None,
) -> Outcome:
    """`inputs` go with the plan's rows. Finished fits wait in `scratch` for a run cut short."""
    rows, protocol = plan.rows, plan.audit["protocol"]
    labels = rows["label"].map(classes.index).to_numpy()
    corpora = rows["corpus"].to_numpy() if rows["corpus"].nunique() > 1 else None
    examples = Examples(inputs, labels, rows["speaker"].to_numpy(), len(classes), corpora)
    leaked = examples if protocol == "leaky-select-first" else None

    def task(name: str, train: np.ndarray, test: np.ndarray, watched: bool = False) -> Task:
        watch = examples[test] if watched else None
        checkpoint = None if cluster_address() else scratch / f"{name}.ckpt"  # nodes share no disk
        job = Job(examples[train], experiment.seed, watch, leaked, checkpoint, compute)
        return Task(name, model, job, examples[test].inputs)

    tasks, inner = [], {}
    for fold, (train, test) in plan.folds.items():
        inner[fold] = inner_folds(rows, train, experiment.inner_folds, experiment.seed)
        tasks.append(task(f"fold{fold}", train, test, watched=True))
        tasks += [task(f"fold{fold}_{n}", *sides) for n, sides in enumerate(inner[fold])]
    if bundled := experiment.bundle and not protocol.startswith("leaky-"):
        everything = np.ones(len(rows), bool)
        tasks.append(task("all", everything, ~everything))

    done = fit_all(tasks, scratch)
    fits, folds, tested, tables = {}, {}, [], []
    for fold, (train, test) in plan.folds.items():
        fits[fold], outputs = next(done)
        on_fold(fold, fits[fold].curve)
        held_out = [_answerable(next(done)[1], labels, *sides) for sides in inner[fold]]
        folds[fold] = _calibrated(Fitted(model, fits[fold].weights), held_out)
        tested.append(_answerable(outputs, labels, train, test))
        tables.append(predictions(rows[test], fold, folds[fold], outputs, classes))
    final = [_calibrated(Fitted(model, fit.weights), tested) for fit, _ in done]
    return Outcome(pd.concat(tables).sort_index(), fits, folds, final[0] if bundled else None)


def inner_folds(
    rows: Manifest, train: np.ndarray, count: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Masks that part a fold's training side again: by speaker, where it has several."""
    if not count:
        return []
    original = is_original(rows).to_numpy()
    own = rows[train & original]
    voices = linked_values(own, "speaker")
    if voices.nunique() > 1:
        dealt = deal_groups(own, voices, min(count, voices.nunique()), seed, {})
    else:
        dealt = deal_clips(own["recording"], own["label"], count, seed)
    fold = rows["source"].map(dealt.set_axis(own["clip"])).to_numpy()
    sides = [(train & (fold != n), train & (fold == n) & original) for n in sorted(set(dealt))]
    return [(rest, held) for rest, held in sides if rows["label"][rest].nunique() > 1]


def _answerable(
    outputs: Outputs, labels: np.ndarray, train: np.ndarray, test: np.ndarray
) -> tuple[Outputs, np.ndarray]:
    """A clip of a class that its model never saw tells nothing of how sure a model should be."""
    seen = np.isin(labels[test], labels[train])
    return Outputs(outputs.scores[seen], outputs.novelty[seen]), labels[test][seen]


def _calibrated(fitted: Fitted, held_out: list[tuple[Outputs, np.ndarray]]) -> Fitted:
    if not any(len(labels) for _, labels in held_out):
        return fitted
    outputs, labels = zip(*held_out, strict=True)
    return fitted.calibrated(Outputs.joined(outputs), np.concatenate(labels))
