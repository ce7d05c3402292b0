"""Tables of results: for the terminal, and against their baselines in Markdown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from affetto.evaluation.measures import CCC, UAR, Measure, measure_of
from affetto.evaluation.results import Result
from affetto.reporting.card import Scores, table
from affetto.reporting.choices import seed_spread
from affetto.reporting.formatting import (
    comparable,
    interval,
    percent,
    points,
    score,
    terms,
    tested_on,
)

CAPTIONS = {
    UAR: "In percent. UAR is the mean recall of the classes.",
    CCC: "CCC is the concordance with the ratings: 1 at best, 0 by chance.",
}
LEAST_MOVE = 0.02  # of a class's recall


Row = list[list[tuple[str, str]]]  # cells, each in pieces of text with their styles


def result_rows(results: Sequence[Result]) -> list[tuple[str, list[Row]]]:
    """The terminal's table for each measure, as plain data, so that it can be kept."""
    groups = comparable(results) if results else []
    tables: dict[str, list[Row]] = {}
    for group in groups:
        if rows := tables.setdefault(measure_of(group[0].metrics).name, []):
            rows.append([])
        if len(groups) > 1:
            rows.append([[(f"{tested_on(group[0])}: {terms(group[0])}", "dim")]])
        rows += map(_cells, group)
    return list(tables.items())


def print_rows(tables: Sequence[tuple[str, list[Row]]]) -> None:
    for measure, caption in CAPTIONS.items():
        if not (rows := dict(tables).get(measure.name)):
            continue
        table = Table(
            Column("Experiment", overflow="fold"),
            *(Column(title, justify="right", no_wrap=True) for title in _titles(measure)),
            box=box.SIMPLE_HEAD,
            caption=caption,
        )
        for row in rows:
            table.add_row(
                *(Text.assemble(*((text, style) for text, style in cell)) for cell in row)
            )
        Console().print(table)


def _titles(measure: Measure) -> list[str]:
    return [measure.title, "95% interval", *(title for _, title in measure.others)]


def _cells(result: Result) -> Row:
    metrics, name = result.metrics, [(result.name, "")]
    if result.provenance.caveats:
        name.append((f"\n({'; '.join(result.provenance.caveats)})", "yellow"))
    if spread := seed_spread(metrics):
        name.append((f"\n(first seed; {spread})", "dim"))
    measure = measure_of(metrics)
    others = interval(metrics), *(measure.text(metrics[other]) for other, _ in measure.others)
    return [name, [(score(metrics), "bold")], *([(text, "")] for text in others)]


@dataclass
class Change:
    title: str
    now: Scores
    was: Scores | None
    comparable: bool = True

    def __post_init__(self) -> None:
        if self.was and measure_of(self.was) is not measure_of(self.now):  # its target has changed
            self.was = None

    def cell(self, name: str) -> str:
        now, measure = self.now[name], measure_of(self.now)
        if self.was is None:
            return f"{measure.text(now)} (new)"
        return measure.text(now) + f" ({measure.change(now - self.was[name])})" * self.comparable

    def moves(self) -> Iterator[list[str]]:
        for label, old in (
            self.was.get("recall", {}) if self.was and self.comparable else {}
        ).items():
            new = self.now["recall"].get(label)
            if abs((new or 0) - old) >= LEAST_MOVE:
                yield [self.title, label, percent(old), percent(new), points((new or 0) - old)]


def changes(found: Sequence[Change], base: str) -> Iterator[str]:
    for measure in dict.fromkeys(measure_of(change.now) for change in found):
        rows = [
            [
                change.title,
                score(change.was or {}),
                change.cell(measure.name),
                interval(change.now),
                *(change.cell(name) for name, _ in measure.others),
            ]
            for change in found
            if measure_of(change.now) is measure
        ]
        yield table(["Experiment", f"{measure.title} on {base}", *_titles(measure)], rows)
    if moves := [move for change in found for move in change.moves()]:
        yield "### Classes that moved"
        yield table(["Experiment", "Class", f"Recall on {base}", "Recall", "Change"], moves)
    elif any("recall" in (change.was or {}) and change.comparable for change in found):
        yield f"No class's recall moved by {percent(LEAST_MOVE)} points or more."
