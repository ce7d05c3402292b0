"""A probe's logits under many penalties, from one eigendecomposition of its clips' Gram matrix."""

from collections.abc import Sequence

import numpy as np

from affetto.models.base import Job, table
from affetto.models.design_matrix import DesignMatrix
from affetto.models.least_squares import RANK_TOLERANCE, Ridge
from affetto.models.linear_probe import LinearProbe

MOST_CLIPS = 5000  # the memory grows with their square, and the time with their cube
CLIPS_PER_PENALTY = 400  # with more, it takes fewer operations to solve for each penalty in turn


def pays(clips: int, penalties: int) -> bool:
    return clips <= min(MOST_CLIPS, CLIPS_PER_PENALTY * penalties)


def ridge_path(
    probe: LinearProbe, job: Job, held_out: Sequence[np.ndarray], ridges: Sequence[float]
) -> np.ndarray:
    """Ridges by held-out clips by classes: the exact solutions that `solve_probes` approaches."""
    matrix, count = DesignMatrix(job.train.inputs), len(job.train.labels)
    (scale,) = matrix.standardisations(np.ones((1, count), bool))
    problem = Ridge(probe, job, np.arange(count), scale)
    rows, tested = matrix.take(slice(None)), table(held_out)
    for part in (rows, tested):
        part -= scale["mean"]
        part /= scale["deviation"]
    root = np.sqrt(problem.clip_weights)

    def without_offsets(values: np.ndarray) -> np.ndarray:
        return values if problem.offsets is None else values - problem.offsets @ values

    def centred(values: np.ndarray) -> np.ndarray:
        return root * (values - (problem.clip_weights * values).mean(axis=0))

    # All that is done to the rows is linear, so it is done to their far fewer products.
    gram = without_offsets(without_offsets((rows @ rows.T).astype(float)).T)
    mean = (problem.clip_weights * gram).mean(axis=0)
    cross = centred(without_offsets((rows @ tested.T).astype(float)) - mean[:, None])
    values, vectors = np.linalg.eigh(centred(centred(gram).T))
    values[values < RANK_TOLERANCE * values[-1] + 1e-12] = np.inf
    left, right = cross.T @ vectors, vectors.T @ (root * problem.errors)
    shrunk = [right / (values + ridge * matrix.width)[:, None] for ridge in ridges]
    middle, deviation = job.train.scale
    return (left @ np.array(shrunk) + problem.bias) * deviation + middle
