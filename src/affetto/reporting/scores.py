"""One model's scores on one table of clips, for the terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from affetto.evaluation.measures import Measure, measure_of
from affetto.evaluation.metrics import confusion
from affetto.evaluation.results import Result
from affetto.inference.formats import printable
from affetto.reporting.formatting import interval, percent, raters, score, scored, titled


def scores_in_words(result: Result) -> Iterator[str]:
    """Paragraphs: the score, which clips it is of, the confusions, and any breakdowns."""
    metrics, rows = result.metrics, result.predictions
    measure = measure_of(metrics)
    others = (
        f"{title} {measure.text(metrics[key])}{measure.unit}" for key, title in measure.others
    )
    lines = [
        f"{titled(result.provenance)}: {scored(metrics)}{measure.unit} "
        f"(95% interval {interval(metrics)}). {'. '.join(others)}.",
        *filter(None, [raters(metrics)]),
    ]
    if metrics.get("unfamiliar"):
        lines.append(
            f"{percent(metrics['unfamiliar'])}% of the clips are unlike its training data."
        )
    yield "\n".join(lines)
    yield "\n".join(result.notes)
    if classes := result.provenance.classes:
        counts = _confusions(rows, classes, metrics)
        yield f"Clips by their label (rows) and the model's answer (columns):\n{counts}"
    for column, scores in metrics.get("by", {}).items():
        yield _breakdown(column, scores, measure)
    if conditions := metrics.get("conditions"):
        yield _breakdown("condition", {"clean": metrics} | conditions, measure)


def _confusions(rows: pd.DataFrame, classes: list[str], metrics: Mapping[str, Any]) -> str:
    counts = confusion(rows, classes)
    labelled = counts.any(axis=1)
    counts = counts.loc[labelled, labelled | counts.any()].rename_axis(index=None, columns=None)
    recall = counts.index.map(lambda name: percent(metrics["recall"][name]))
    return counts.assign(**{"Recall %": recall}).to_string()


def _breakdown(title: str, scores: Mapping[str, Mapping[str, Any]], measure: Measure) -> str:
    rows = {
        printable(name): {
            **({"Clips": own["clips"]} if "clips" in own else {}),
            f"{measure.title} {measure.unit}".strip(): score(own),
            "95% interval": interval(own),
        }
        for name, own in scores.items()
    }
    if not rows:
        return f"No clip has a {title}."
    return f"By {title}:\n{pd.DataFrame.from_dict(rows, 'index').to_string()}"
