"""What a search chose, and what several seeds gave, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from affetto.evaluation.measures import measure_of


def seed_spread(metrics: Mapping[str, Any]) -> str:
    """It is empty for one seed."""
    if not (seeds := metrics.get("seeds")):
        return ""
    count = len(seeds["scores"])
    if seeds["identical"]:
        return f"the same answers with all {count} seeds"
    text = measure_of(metrics).text
    return f"mean {text(seeds['mean'])}, SD {text(seeds['sd'])} over {count} seeds"


def choices(metrics: Mapping[str, Any]) -> dict[str, str]:
    """The settings of each fold, and of the bundle. It is empty without a search."""
    return {
        side: ", ".join(f"{name} {value}" for name, value in choice["settings"].items())
        for side, choice in metrics.get("search", {}).get("chosen", {}).items()
    }


def choice_lines(metrics: Mapping[str, Any]) -> Iterator[str]:
    if chosen := choices(metrics):
        yield f"Chosen on inner folds, from {metrics['search']['candidates']} candidates:"
        yield from (f"  {side.replace('_', ' ')}: {words}" for side, words in chosen.items())
    if words := seed_spread(metrics):
        yield f"That score is the first seed's; {words}."
