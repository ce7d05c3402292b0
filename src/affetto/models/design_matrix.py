"""The design matrix of a linear probe: a row for each clip, read in blocks and never held whole."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from affetto.errors import UserError
from affetto.models.base import Examples, Weights, one_row
from affetto.models.linear_probe import LinearProbe
from affetto.parallel import thread_map

T = TypeVar("T")

BLOCK_ROWS = 512
MOST_THREADS = 8  # each holds a block and its product
# A unit that barely stirs on the training corpus may fire on another. Scaled up to the variance of
# the rest, it would then decide the answer.
VARIANCE_FLOOR = 0.3
# From this ratio of the mean variance to the median, columns are in different units, as ComParE's.
MIXED_UNITS = 1e4
DIRECTIONS = 32
DIRECTION_ROWS = 1000
# Every float16 by its bits. To look one up takes NumPy under half the time of a cast.
HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)


class DesignMatrix:
    """Its products are the same, bit for bit, on any number of threads."""

    def __init__(self, inputs: Sequence[np.ndarray], keep_bytes: int = 0) -> None:
        self.inputs, self.width = inputs, inputs[0].shape[1]
        self.kept: np.ndarray | None = None
        if 4 * self.width * len(inputs) <= keep_bytes:
            kept = np.empty((len(inputs), self.width), np.float32)
            list(self.map(kept.__setitem__))
            self.kept = kept

    def take(self, rows: slice | np.ndarray) -> np.ndarray:
        if self.kept is not None:
            return self.kept[rows]
        numbers = range(len(self.inputs))[rows] if isinstance(rows, slice) else rows
        block = np.empty((len(numbers), self.width), np.float32)
        for row, number in zip(block, numbers, strict=True):
            if (values := one_row(self.inputs[number])).dtype == np.float16:
                HALVES.take(values.view(np.uint16), out=row, mode="wrap")
            else:
                row[:] = values
        return block

    def map(self, work: Callable[[slice, np.ndarray], T]) -> Iterator[T]:
        blocks = (slice(at, at + BLOCK_ROWS) for at in range(0, len(self.inputs), BLOCK_ROWS))
        return thread_map(lambda rows: work(rows, self.take(rows)), blocks, MOST_THREADS)

    def times(self, vectors: np.ndarray, out: np.ndarray) -> None:
        """From vectors by columns to clips by vectors."""
        list(self.map(lambda rows, block: np.matmul(block, vectors.T, out=out[rows])))

    def weighted_sums(self, weights: np.ndarray) -> np.ndarray:
        """From clips by vectors to vectors by columns."""
        return _total(self.map(lambda rows, block: weights[rows].T @ block))

    def standardisations(self, masks: np.ndarray) -> list[Weights]:
        """A `mean` and a `deviation` for each row of `masks`, from the clips that it marks."""

        def moments(rows: slice, block: np.ndarray) -> np.ndarray:
            marks, sums = masks[:, rows].astype(float), np.empty((2, len(masks), self.width))
            for at in range(0, self.width, BLOCK_ROWS):  # in tiles that fit the processor's cache
                tile = block[:, (columns := slice(at, at + BLOCK_ROWS))].astype(float)
                sums[:, :, columns] = marks @ tile, marks @ np.square(tile)
            return sums

        means, squares = _total(self.map(moments)) / masks.sum(axis=1, keepdims=True)
        if not np.isfinite(squares).all():
            raise UserError("Some features are not finite numbers. Choose other `features`.")
        return [
            {"mean": mean.astype(np.float32), "deviation": _deviation(mean, square - mean**2)}
            for mean, square in zip(means, squares, strict=True)
        ]

    def principal_directions(self, rows: np.ndarray, scale: Weights, seed: int) -> np.ndarray:
        """Columns by directions, from a randomised SVD of a sample of these rows."""
        rng = np.random.default_rng(seed)
        sample = self.take(np.sort(rng.permutation(rows)[:DIRECTION_ROWS]))
        sample -= scale["mean"]
        sample /= scale["deviation"]
        rank = max(1, min(DIRECTIONS, len(sample) // 8, self.width // 2))
        basis = sample @ rng.standard_normal((self.width, rank), np.float32)
        basis = sample @ (np.linalg.qr(basis)[0].T @ sample).T
        return np.linalg.qr((np.linalg.qr(basis)[0].T @ sample).T)[0]


def _total(parts: Iterator[np.ndarray]) -> np.ndarray:
    total = next(parts)
    for part in parts:
        total += part
    return total


def _deviation(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """What each column is divided by. Only columns in one unit can share a floor."""
    variance = variance.clip(min=0) + 1e-12
    constant = variance <= 2e-12 + (1e-5 * mean) ** 2
    if constant.all() or variance.mean() > MIXED_UNITS * np.median(variance[~constant]):
        return np.where(constant, np.finfo(np.float32).max, np.sqrt(variance)).astype(np.float32)
    floored = variance + VARIANCE_FLOOR * variance.mean()
    return np.sqrt(floored * np.mean(variance / floored)).astype(np.float32)


class SpeakerOffsets:
    """A speaker's offset is what their emotions do not explain. Few emotions tell little of it.

    The offsets are `from_means @ means @ rows`. That is linear in the rows, so it can be applied
    to a few scores of each clip in place of its many features.
    """

    def __init__(self, examples: Examples, settings: LinearProbe) -> None:
        _, firsts, self.speakers = np.unique(
            examples.speakers.astype(str), return_index=True, return_inverse=True
        )
        self.members = _indicator(self.speakers, len(firsts))
        classes = _indicator(*examples.strata())
        counts = self.members.T @ classes
        trust = ((counts > 0).sum(axis=1) - 1) / (classes.shape[1] - 1) * settings.centre_speakers
        weighted = classes.T @ sparse.diags_array(examples.loss_weights(balanced=False))
        # Of each speaker's clips, and then of each class's.
        self.means = sparse.vstack([_averaging(self.members.T), _averaging(weighted)]).tocsc()
        unexplained = sparse.hstack([sparse.eye_array(len(firsts)), -_averaging(counts)])
        self.from_means: LinearOperator = aslinearoperator(sparse.diags_array(trust) @ unexplained)
        if examples.corpora is not None:
            # What a corpus's speakers share stays in, so that the probe learns to look past it.
            names, numbers = np.unique(examples.corpora[firsts], return_inverse=True)
            corpora = _indicator(numbers, len(names))
            shared = aslinearoperator(corpora) @ aslinearoperator(_averaging(corpora.T))
            self.from_means = self.from_means - shared @ self.from_means
            # To magnify it by some factor makes its squared error count by that factor's square.
            gain = np.sqrt(1 + settings.corpus_penalty) - 1
            self.from_means -= gain * shared @ aslinearoperator(unexplained)

    @classmethod
    def if_used(cls, examples: Examples, settings: LinearProbe) -> "SpeakerOffsets | None":
        return (
            cls(examples, settings) if settings.centre_speakers or settings.corpus_penalty else None
        )

    def of_clips(self) -> LinearOperator:
        """From the clips' rows to the offset of each clip's speaker."""
        return aslinearoperator(self.members) @ self.from_means @ aslinearoperator(self.means)

    def of_speakers(self, matrix: DesignMatrix) -> np.ndarray:
        def part(rows: slice, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            shares = self.means[:, rows].tocsr().astype(np.float32)
            groups = np.flatnonzero(np.diff(shares.indptr))
            return groups, shares[groups] @ block

        means = np.zeros((self.means.shape[0], matrix.width), np.float32)
        for groups, sums in matrix.map(part):
            means[groups] += sums
        tiles = np.array_split(means, -(-matrix.width // BLOCK_ROWS), axis=1)
        return np.hstack([(self.from_means @ tile).astype(np.float32) for tile in tiles])


def _indicator(groups: np.ndarray, count: int) -> sparse.csr_array:
    places = np.arange(len(groups)), groups
    return sparse.csr_array((np.ones(len(groups)), places), (len(groups), count))


def _averaging(counts: sparse.sparray) -> sparse.sparray:
    return sparse.diags_array(1 / counts.sum(axis=1).clip(min=1)) @ counts
