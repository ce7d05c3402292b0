"""Groups of things that are joined in pairs."""

from collections.abc import Iterable

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def linked(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For each name in a pair, the first name in its group."""
    names, ends = np.unique(np.array(list(pairs), object).ravel(), return_inverse=True)
    graph = coo_array((np.ones(len(ends) // 2), (ends[::2], ends[1::2])), (len(names), len(names)))
    groups = connected_components(graph, directed=False)[1]
    return dict(zip(names, names[np.unique(groups, return_index=True)[1]][groups], strict=True))
