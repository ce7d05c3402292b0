"""Doing an experiment's fits, here or on a cluster, and none of them twice."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from affetto.errors import UserError
from affetto.evaluation.fitted import Fitted, Outputs
from affetto.models.base import Fit, Job, Model
from affetto.parallel import progress, spread
from affetto.shards import SUFFIX, found, keep, write_arrays

Done = tuple[Fit, Outputs]


@dataclass(frozen=True)
class Task:
    name: str
    model: Model
    job: Job
    held_out: Sequence[np.ndarray]


def fit_all(tasks: list[Task], scratch: Path) -> Iterator[Done]:
    kept = {task.name: found(scratch, task.name) for task in tasks}
    fresh = spread(_fit, [task for task in tasks if not kept[task.name]], threaded=False)
    for task in progress(tasks, "Fitting", len(tasks)):
        if kept[task.name]:
            yield _read(kept[task.name][0])
        else:
            done = next(fresh)
            keep(scratch, task.name, SUFFIX, partial(_write, done))
            yield done


def _fit(task: Task) -> Done:
    fit = task.model.fit(task.job)
    if not all(np.isfinite(row["train_loss"]) for row in fit.curve):
        raise UserError("The training diverged. Lower the model's `learning_rate`.")
    if not task.held_out:
        return fit, Outputs(np.empty((0, task.job.train.classes)), np.empty(0))
    return fit, Fitted(task.model, fit.weights).outputs(task.held_out)


def _write(done: Done, path: Path) -> None:
    fit, outputs = done
    notes = np.frombuffer(json.dumps([fit.curve, fit.details]).encode(), np.uint8)
    write_arrays(fit.weights | {"notes": notes, **vars(outputs)}, path)


def _read(path: Path) -> Done:
    arrays = load_file(path)
    notes = json.loads(arrays.pop("notes").tobytes())
    outputs = Outputs(arrays.pop("scores"), arrays.pop("novelty"))
    return Fit(arrays, *notes), outputs
