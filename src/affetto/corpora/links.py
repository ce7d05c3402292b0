"""Groups of things that are joined in pairs."""

from collections.abc import Iterable


def linked(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For each name in a pair, the first name in its group."""
    parent: dict[str, str] = {}

    def first(name: str) -> str:
        while parent.setdefault(name, name) != name:
            parent[name] = name = parent[parent[name]]
        return name

    for pair in pairs:
        low, high = sorted(map(first, pair))
        parent[high] = low
    return {name: first(name) for name in list(parent)}
