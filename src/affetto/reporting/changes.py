"""How results differ from those of another commit, in Markdown."""

from collections.abc import Iterator, Mapping, Sequence

from affetto.evaluation.results import Result
from affetto.reporting.card import Scores, table
from affetto.reporting.words import interval, percent, points, titled

LEAST_MOVE = 0.02  # of a class's recall


def changes(results: Sequence[Result], before: Mapping[str, Scores], base: str) -> Iterator[str]:
    """`before` holds the metrics at `base`, by experiment."""
    rows, moves = [], []
    for result in results:
        name, now, was = titled(result.record), result.metrics, before.get(result.name)
        cells = [
            f"{percent(now[measure])} ({points(now[measure] - was[measure]) if was else 'new'})"
            for measure in ("uar", "accuracy", "macro_f1")
        ]
        rows.append(
            [name, percent(was["uar"] if was else None), cells[0], interval(now), *cells[1:]]
        )
        for label, old in (was["recall"] if was else {}).items():
            new = now["recall"].get(label)
            if abs((new or 0) - old) >= LEAST_MOVE:
                moves.append([name, label, percent(old), percent(new), points((new or 0) - old)])
    header = ["Experiment", f"UAR on {base}", "UAR", "95% interval", "Accuracy", "Macro F1"]
    yield table(header, rows)
    if moves:
        yield "### Classes that moved"
        yield table(["Experiment", "Class", f"Recall on {base}", "Recall", "Change"], moves)
    elif before:
        yield f"No class's recall moved by {percent(LEAST_MOVE)} points or more."
