"""Costantini et al.'s confusion matrices as they are printed, and ours in the same shape."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

from affetto.evaluation.metrics import confusion
from affetto.evaluation.results import Result
from affetto.reporting.papers.comparison import SERIES
from affetto.reporting.words import percent

PRINTED = YAML(typ="safe").load(Path(__file__).with_name("costantini.yaml"))

Cell = str  # of the grid, such as `male-6-numeric`


@dataclass(frozen=True)
class Line:
    """A true emotion's row of percentages."""

    emotion: str
    figures: list[str]
    doubted: bool = False

    @property
    def shares(self) -> list[float]:
        return [float(figure.replace(",", ".")) for figure in self.figures]

    @property
    def garbled(self) -> list[bool]:
        return [self.doubted or not re.fullmatch(r"\d+\.\d", figure) for figure in self.figures]

    @property
    def adds_up(self) -> bool:
        """To 100, within what rounding each figure can explain."""
        return round(abs(sum(self.shares) - 100), 2) <= round(0.05 * len(self.figures), 2)


def printed(rows: list[str]) -> list[Line]:
    return [
        Line(emotion, row.removesuffix("?").split(), doubted=row.endswith("?"))
        for emotion, row in zip(PRINTED["emotions"][len(rows)], rows, strict=True)
    ]


def measured(result: Result, emotions: list[str]) -> list[Line]:
    counts = confusion(result.predictions, emotions)
    return [
        Line(str(emotion), [percent(count / max(row.sum(), 1)) for count in row])
        for emotion, row in counts.iterrows()
    ]


def confusions(cell: Cell, ours: Mapping[str, Result]) -> dict[str, list[Line]]:
    gender, count, _ = cell.split("-")
    emotions = PRINTED["emotions"][int(count)]
    listeners = {"86 listeners": printed(PRINTED["listeners"][gender])} if count == "6" else {}
    return {
        **listeners,
        "Published": printed(PRINTED["svm"][cell]["rows"]),
        **{series: measured(ours[series], emotions) for series in SERIES if series in ours},
    }
