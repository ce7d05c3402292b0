"""The table that a run ends with."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from affetto.evaluation.results import Result
from affetto.reporting.words import interval, percent, ranked


def print_results(results: Sequence[Result]) -> None:
    if not results:
        return
    numbers = ("UAR", "95% interval", "Accuracy", "Macro F1")
    table = Table(
        Column("Experiment", overflow="fold"),
        *(Column(title, justify="right", no_wrap=True) for title in numbers),
        box=box.SIMPLE_HEAD,
        caption="In percent. UAR is the mean recall of the classes.",
    )
    for result in ranked(results):
        metrics, name = result.metrics, Text(result.name)
        if result.record.caveats:
            name.append(f"\n({'; '.join(result.record.caveats)})", "yellow")
        table.add_row(
            name,
            Text(percent(metrics["uar"]), "bold"),
            interval(metrics),
            percent(metrics["accuracy"]),
            percent(metrics["macro_f1"]),
        )
    Console().print(table)
