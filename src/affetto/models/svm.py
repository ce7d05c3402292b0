"""A linear support vector machine on one row of features a clip, with optional bins and selection.

scikit-learn fits it; the fitted machine is a few arrays, which NumPy alone applies.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from affetto.errors import UserError
from affetto.models.base import Examples, Job, Model, RatedExamples, Training, Weights, table

MOST_KERNEL_CLIPS = 5000  # beyond this, a kernel's square of the clips costs too much
EPSILON = 0.1  # the error that an SVR lets pass, in deviations of the ratings
SHARED_BYTES = 2_000_000_000  # by fits that run side by side

Planes = tuple[np.ndarray, np.ndarray]  # a normal and an intercept for each pair of classes


class Svm(Model):
    c: PositiveFloat = 0.01
    scaling: Literal["standard", "range"] = "standard"
    balanced: bool = True
    discretise: bool = False  # Fayyad and Irani's bins, one-hot
    select: bool = False  # correlation-based feature selection
    # Who wins when classes have as many votes: the wider margins or, as in Weka, the first class.
    ties: Literal["margin", "first"] = "margin"
    libraries: ClassVar[tuple[str, ...]] = ("sklearn.svm", "affetto.models.selection")

    def why_not_regress(self) -> str:
        return "an SVM's `discretise` and `select` need classes" * (self.discretise or self.select)

    def fit(self, job: Job) -> Training:
        present = np.unique(job.train.labels)
        if len(present) < 2:
            raise UserError("An SVM needs two classes to train on, and a fold has one. Add clips.")
        encoding, details = self.learn_encoding(job.leaked or job.train)
        rows = encode(encoding, table(job.train.inputs))
        if self.scaling == "standard":
            offset, spread = rows.mean(axis=0), rows.std(axis=0)
        else:
            offset, spread = rows.min(axis=0), np.ptp(rows, axis=0)
        spread[np.ptp(rows, axis=0) == 0] = 1
        rows = (rows - offset) / spread

        if isinstance(job.train, RatedExamples):
            solve, classes = self.by_regression, {}
        else:
            solve = self.by_kernel if len(rows) <= MOST_KERNEL_CLIPS else self.by_pairs
            classes = {"present": np.isin(np.arange(job.train.classes), present)}
        planes, intercepts = solve(rows, job.train)
        planes = planes / spread
        weights = {
            "planes": planes,
            "intercepts": intercepts - planes @ offset,
        }
        return Training(encoding | weights | classes, details=details)

    def side_by_side(self, job: Job) -> int:
        """Each fit holds its rows a few times over, in double precision."""
        size = 3 * 8 * len(job.train.labels) * job.train.inputs[0].shape[1]
        return min(super().side_by_side(job), max(1, SHARED_BYTES // size))

    def by_kernel(self, rows: np.ndarray, examples: Examples) -> Planes:
        """One matrix product gives the kernel far sooner than libsvm's own loops do."""
        from sklearn.svm import SVC

        machine = SVC(C=self.c, kernel="precomputed")
        machine.fit(rows @ rows.T, examples.labels, examples.loss_weights(self.balanced))
        duals = pairwise_duals(machine.dual_coef_, machine.n_support_)
        # With two classes, scikit-learn turns the signs round to favour the second.
        sign = -1 if len(machine.classes_) == 2 else 1
        return sign * duals @ rows[machine.support_], sign * machine.intercept_

    def by_pairs(self, rows: np.ndarray, examples: Examples) -> Planes:
        """Nearly the same planes from liblinear, in time and memory that grow as the clips do."""
        from sklearn.svm import LinearSVC

        labels, weights = examples.labels, examples.loss_weights(self.balanced)
        planes, intercepts = [], []
        for first, second in combinations(np.unique(labels), 2):
            pair = np.isin(labels, (first, second))
            # liblinear penalises the intercept, which matters little about the centre.
            centre = rows[pair].mean(axis=0)
            machine = LinearSVC(C=self.c, loss="hinge", tol=0.1, random_state=0)
            machine.fit(rows[pair] - centre, labels[pair] == first, weights[pair])
            planes.append(machine.coef_[0])
            intercepts.append(machine.intercept_[0] - machine.coef_[0] @ centre)
        return np.array(planes), np.array(intercepts)

    def by_regression(self, rows: np.ndarray, examples: Examples) -> Planes:
        """Support vector regression (SVR): one plane, in the units of the ratings."""
        from sklearn.svm import SVR, LinearSVR

        targets, weights = examples.targets()[:, 0], examples.loss_weights(self.balanced)
        centre = rows.mean(axis=0)
        rows = rows - centre
        if len(rows) <= MOST_KERNEL_CLIPS:
            machine = SVR(C=self.c, epsilon=EPSILON, kernel="precomputed")
            machine.fit(rows @ rows.T, targets, weights)
            plane = machine.dual_coef_ @ rows[machine.support_]
        else:
            machine = LinearSVR(C=self.c, epsilon=EPSILON, tol=0.1, random_state=0)
            plane = machine.fit(rows, targets, weights).coef_[None]
        mean, deviation = examples.scale
        return plane * deviation, (machine.intercept_ - plane @ centre) * deviation + mean

    def learn_encoding(self, examples: Examples) -> tuple[Weights, dict[str, list[int]]]:
        """Which columns the machine reads and, if discretised, the bin that each stands for."""
        from affetto.models.discretisation import MDLDiscretizer
        from affetto.models.selection import CFSSelector

        rows, details = table(examples.inputs), {}
        columns = np.arange(rows.shape[1])
        if self.discretise:
            bins = MDLDiscretizer()
            rows = bins.fit_transform(rows, examples.labels)
        if self.select:
            selector = CFSSelector(discrete=self.discretise).fit(rows, examples.labels)
            columns = selector.get_support(indices=True)
            details["selected"] = columns.tolist()
        if self.discretise:
            return one_hot(columns, bins.cut_points_), details
        return {"columns": columns}, details

    def logits(self, weights: Weights, inputs: Sequence[np.ndarray]) -> np.ndarray:
        decisions = encode(weights, table(inputs)) @ weights["planes"].T + weights["intercepts"]
        if (present := weights.get("present")) is None:  # an SVR
            return decisions
        count = int(present.sum())
        first, second = np.triu_indices(count, 1)
        margins = np.zeros((len(inputs), count, count))
        margins[:, first, second], margins[:, second, first] = decisions, -decisions

        # Price et al. (1994) couple the pairs: p(i) = 1 / sum over j of exp(-margin(i, j)).
        logits = -np.logaddexp.reduce(-margins, axis=2)
        votes = (margins > 0).sum(axis=2)
        leaders = votes == votes.max(axis=1, keepdims=True)
        winners = np.where(leaders, logits if self.ties == "margin" else 0, -np.inf).argmax(axis=1)
        # The vote decides, also in the rare case where the coupling would not agree.
        logits[np.arange(len(logits)), winners] = logits.max(axis=1) + 1e-3

        padded = np.repeat(logits.min(axis=1, keepdims=True) - 30, len(present), axis=1)
        padded[:, present] = logits
        return padded


def encode(encoding: Weights, rows: np.ndarray) -> np.ndarray:
    rows = rows[:, encoding["columns"]].astype(float)
    if "above" in encoding:
        return ((rows > encoding["above"]) & (rows <= encoding["up_to"])).astype(float)
    return rows


def one_hot(columns: np.ndarray, cut_points: Sequence[np.ndarray]) -> Weights:
    """An indicator for each bin. As in Weka, a column of two bins has one, for the upper."""
    edges = [np.r_[-np.inf, cut_points[column], np.inf] for column in columns]
    edges = [edge[1:] if len(edge) == 3 else edge for edge in edges]
    return {
        "columns": np.repeat(columns, [len(edge) - 1 for edge in edges]),
        "above": np.concatenate([edge[:-1] for edge in edges]),
        "up_to": np.concatenate([edge[1:] for edge in edges]),
    }


def pairwise_duals(packed: np.ndarray, supports: np.ndarray) -> np.ndarray:
    """Unpack libsvm's coefficients into pairs of classes by support vectors."""
    owner = np.repeat(np.arange(len(supports)), supports)
    first, second = np.triu_indices(len(supports), 1)
    return packed[second - 1] * (owner == first[:, None]) + packed[first] * (
        owner == second[:, None]
    )
