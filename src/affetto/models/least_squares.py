"""Solving many ridge classifiers at once, by block conjugate gradients on their normal equations.

Folds train on overlapping clips, so one pass over the clips serves them all. A clip outside a
fit's training set enters that fit's sums with a weight of exactly zero.
"""

from collections.abc import Sequence

import numpy as np

from affetto.models.base import Job, LazyArrays, Training, Weights
from affetto.models.design_matrix import DesignMatrix, SpeakerOffsets
from affetto.models.linear_probe import LinearProbe, in_units
from affetto.parallel import one_blas_thread, thread_map

KEEP_BYTES = 800_000_000  # a smaller matrix stays in memory between the passes
TOLERANCE = 1e-3  # a fit is solved once a step takes less than this share off its loss
MOST_STEPS = 60
# More clips take more steps, so a larger matrix stops early, to keep its time linear in the clips.
# What is left by then lies along the weakest directions, where a stronger penalty would act too.
STREAMED_STEPS = 12
RANK_TOLERANCE = 1e-6  # of an eigenvalue to the largest: below it lies float32's rounding


@one_blas_thread()
def solve_probes(
    settings: LinearProbe, jobs: Sequence[Job], start: Weights | None = None
) -> list[Training]:
    """The penalty draws each fit towards the probe that it `start`s from, or else towards zero."""
    inputs, chosen = _common_inputs(jobs)
    matrix = DesignMatrix(inputs, KEEP_BYTES)
    masks = np.zeros((len(jobs), len(inputs)), bool)
    for mask, rows in zip(masks, chosen, strict=True):
        mask[rows] = True
    scales = [start] * len(jobs) if start else matrix.standardisations(masks)
    problems = [Ridge(settings, *own) for own in zip(jobs, chosen, scales, strict=True)]
    if start:
        given = np.concatenate(
            list(matrix.map(lambda _, rows: settings.logits(start, [*rows[:, None]])))
        )
        for problem in problems:
            problem.aim(given[problem.rows])
    # Solved fits keep their columns: with fewer, BLAS could round the others differently.
    shape = len(jobs), jobs[0].train.classes
    vectors = np.zeros((*shape, matrix.width), np.float32)
    table = np.empty((len(inputs), *shape), np.float32)  # in turn, the errors and the scores
    flat = table.reshape(len(inputs), -1)
    for step in range(STREAMED_STEPS if matrix.kept is None else MOST_STEPS):
        if not (unsolved := [(n, own) for n, own in enumerate(problems) if not own.solved]):
            break
        table[:] = 0
        for number, problem in unsolved:
            table[problem.rows, number] = problem.weighted_errors()
        sums = matrix.weighted_sums(flat).reshape(vectors.shape)
        for number, problem in unsolved:
            vectors[number] = problem.next_directions(sums[number])
        matrix.times(vectors.reshape(-1, matrix.width), out=flat)
        for number, problem in unsolved:
            problem.step(table[problem.rows, number])
        for job in jobs:
            job.progress[0] = (step + 1) / max(STREAMED_STEPS + 1, step + 2)
    return list(thread_map(lambda problem: problem.training(matrix), problems, 4))


def _common_inputs(jobs: Sequence[Job]) -> tuple[Sequence[np.ndarray], list[np.ndarray]]:
    """The clips that the jobs chose from, and the rows of each."""
    if len(jobs) == 1:
        return jobs[0].train.inputs, [np.arange(len(jobs[0].train.inputs))]
    parts = [job.train.inputs for job in jobs if isinstance(job.train.inputs, LazyArrays)]
    assert [part.store is parts[0].store for part in parts] == [True] * len(jobs)
    return parts[0].store, [np.asarray(part.keys) for part in parts]


class Ridge:
    """One fit's state. Its weights and search directions are of the standardised columns."""

    def __init__(self, settings: LinearProbe, job: Job, rows: np.ndarray, scale: Weights) -> None:
        self.job, self.rows, self.scale = job, rows, scale
        classes, width = job.train.classes, len(scale["mean"])
        self.clip_weights = job.train.loss_weights(settings.balanced)[:, None]
        self.soft_labels = settings.soft_labels
        self.penalty = settings.ridge * width
        offsets = SpeakerOffsets.if_used(job.train, settings)
        self.offsets = offsets.of_clips() if offsets else None
        self.weight = np.zeros((classes, width), np.float32)
        self.descent = self.directions = self.weight.copy()  # down the gradient, and as searched
        self.solved = False
        self.aim(np.zeros(classes, np.float32))

    def aim(self, given: np.ndarray) -> None:
        """At what these logits leave of the targets."""
        train = self.job.train
        self.errors = train.targets(self.soft_labels) - train.centre - given
        self.bias = self._take_mean(self.errors)
        self.loss = self.first_loss = float((self.clip_weights * self.errors**2).sum())

    def _take_mean(self, values: np.ndarray) -> np.ndarray:
        """The bias has no penalty, so it is always the mean error."""
        values -= (mean := (self.clip_weights * values).mean(axis=0))
        return mean

    def weighted_errors(self) -> np.ndarray:
        errors = self.clip_weights * self.errors
        return errors if self.offsets is None else errors - self.offsets.T @ errors

    def next_directions(self, sums: np.ndarray) -> np.ndarray:
        """From the clips' sums under `weighted_errors`, to directions for their raw columns."""
        descent = sums / self.scale["deviation"] - self.penalty * self.weight
        before, now = (_gram(own) for own in (self.descent, descent))
        self.directions = descent + (now @ _inverse(before)).astype(np.float32) @ self.directions
        self.descent = descent
        return self.directions / self.scale["deviation"]

    def step(self, scores: np.ndarray) -> None:
        """To the least loss along the directions, whose products with the clips are `scores`."""
        directions = self.directions.astype(float)
        scores = scores - directions @ (self.scale["mean"] / self.scale["deviation"])
        if self.offsets is not None:
            scores -= self.offsets @ scores
        mean = self._take_mean(scores)
        weighted = (self.clip_weights * scores).T
        curvature = weighted @ scores + self.penalty * _gram(directions)
        slope = weighted @ self.errors - self.penalty * directions @ self.weight.T
        lengths = _inverse(curvature) @ slope
        self.weight += lengths.T @ directions
        self.bias -= mean @ lengths
        self.errors -= scores @ lengths
        self.loss -= (gain := float((lengths * slope).sum()))
        self.solved = gain <= TOLERANCE * max(self.loss, TOLERANCE * self.first_loss)

    def training(self, matrix: DesignMatrix) -> Training:
        fitted = in_units(self.weight, self.bias.astype(np.float32), self.job.train)
        if "weight" in self.scale:  # it is the probe that this one started from
            return Training(self.scale | {name: x + self.scale[name] for name, x in fitted.items()})
        directions = matrix.principal_directions(self.rows, self.scale, self.job.seed)
        return Training(self.scale | fitted | {"directions": directions})


def _gram(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(float, copy=False)
    return vectors @ vectors.T


def _inverse(gram: np.ndarray) -> np.ndarray:
    """The classes' targets sum to zero, so one direction at least depends on the others."""
    return np.linalg.pinv(gram, rcond=RANK_TOLERANCE, hermitian=True)
