"""How scores and experiments are written, wherever they show."""

from collections.abc import Iterable, Mapping
from typing import Any

from affetto.corpora.manifest import Origin
from affetto.evaluation.results import Record, Result


def percent(share: float | None) -> str:
    return "\N{EN DASH}" if share is None else f"{100 * share:.1f}"


def points(change: float) -> str:
    return f"{round(100 * change, 1) + 0:+.1f}"  # adding zero turns -0.0 into 0.0


def interval(metrics: Mapping[str, Any]) -> str:
    return f"{percent(metrics['uar_low'])} to {percent(metrics['uar_high'])}"


def titled(record: Record, trial: str = "") -> str:
    """An experiment's name, with whatever must be said beside its figures."""
    name = f"{record.experiment} {trial}".strip()
    return f"{name} ({'; '.join(record.caveats)})" if record.caveats else name


def corpora(record: Record) -> str:
    return " + ".join(origin.name for origin in record.origins)


def speech(origin: Origin) -> str:
    kinds = {True: "acted", False: "not acted", None: "not stated"}
    return "generated" if origin.demo else kinds[origin.acted]


def ranked(results: Iterable[Result]) -> list[Result]:
    """The best first, but no score on known speakers above one on strangers."""
    return sorted(
        results,
        key=lambda result: (
            result.record.leaky,
            not result.record.unseen_speakers,
            corpora(result.record),
            -result.metrics["uar"],
            result.name,
        ),
    )


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings or scores, under dotted names."""
    flat = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{name}."))
        elif value is not None:
            flat[f"{prefix}{name}"] = value
    return flat
