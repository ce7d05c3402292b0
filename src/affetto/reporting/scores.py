"""One model's scores on one table of clips, for the terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from affetto.evaluation.metrics import confusion
from affetto.evaluation.results import Result
from affetto.inference.formats import printable
from affetto.reporting.formatting import interval, percent, titled


def scores_in_words(result: Result) -> Iterator[str]:
    """Paragraphs: the score, which clips it is of, the confusions, and any breakdowns."""
    metrics, rows = result.metrics, result.predictions
    lines = [
        f"{titled(result.provenance)}: UAR {percent(metrics['uar'])}% "
        f"(95% interval {interval(metrics)}), accuracy {percent(metrics['accuracy'])}%, "
        f"macro F1 {percent(metrics['macro_f1'])}%."
    ]
    if metrics.get("unfamiliar"):
        lines.append(
            f"{percent(metrics['unfamiliar'])}% of the clips are unlike its training data."
        )
    yield "\n".join(lines)
    yield "\n".join(result.notes)
    counts = _confusions(rows, result.provenance.classes, metrics)
    yield f"Clips by their label (rows) and the model's answer (columns):\n{counts}"
    for column, scores in metrics.get("by", {}).items():
        yield _breakdown(column, scores)
    if conditions := metrics.get("conditions"):
        yield _breakdown("condition", {"clean": metrics} | conditions)


def _confusions(rows: pd.DataFrame, classes: list[str], metrics: Mapping[str, Any]) -> str:
    counts = confusion(rows, classes)
    labelled = counts.any(axis=1)
    counts = counts.loc[labelled, labelled | counts.any()].rename_axis(index=None, columns=None)
    recall = counts.index.map(lambda name: percent(metrics["recall"][name]))
    return counts.assign(**{"Recall %": recall}).to_string()


def _breakdown(title: str, scores: Mapping[str, Mapping[str, Any]]) -> str:
    rows = {
        printable(name): {
            **({"Clips": own["clips"]} if "clips" in own else {}),
            "UAR %": percent(own["uar"]),
            "95% interval": interval(own),
            "Accuracy %": percent(own["accuracy"]),
        }
        for name, own in scores.items()
    }
    if not rows:
        return f"No clip has a {title}."
    return f"By {title}:\n{pd.DataFrame.from_dict(rows, 'index').to_string()}"
