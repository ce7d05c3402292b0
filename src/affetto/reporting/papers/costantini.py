"""Costantini et al. (2021): the grid of genders, tasks and kinds of feature."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from affetto.evaluation.results import Result
from affetto.reporting.page import TEMPLATES
from affetto.reporting.papers.comparison import (
    ITS_PROTOCOL,
    NO_LEAK,
    SERIES,
    UNSEEN,
    Row,
    caveats,
    comparison_picture,
)
from affetto.reporting.papers.published import PRINTED, Cell, confusions
from affetto.reporting.papers.selected import selection, write_selected
from affetto.reporting.words import corpora

PROTOCOLS = {"paper": ITS_PROTOCOL, "in-fold": NO_LEAK, "speakers": UNSEEN}
NAME = re.compile(f"cfs-({'|'.join(PRINTED['svm'])})-({'|'.join(PROTOCOLS)})(-.+)?")


def sections(results: Sequence[Result], figures: Path) -> Iterator[str]:
    grids: dict[str, dict[Cell, dict[str, Result]]] = defaultdict(lambda: defaultdict(dict))
    for result in results:
        if named := NAME.fullmatch(result.name):
            grids[f"costantini{named[3] or ''}"][named[1]][PROTOCOLS[named[2]]] = result

    for name, found in sorted(grids.items()):
        grid = {cell: found[cell] for cell in PRINTED["svm"] if cell in found}
        rows = [
            Row(describe(cell), PRINTED["svm"][cell]["accuracy"] / 100, ours)
            for cell, ours in grid.items()
        ]
        everything = [result for ours in grid.values() for result in ours.values()]
        record = everything[0].record
        title = f"Costantini et al.'s method, on {corpora(record)}"
        on_demos = all("DEMoS" in origin.credit for origin in record.origins)
        write_selected(everything, figures / f"papers-{name}-selected.csv")
        yield TEMPLATES.get_template("papers-costantini.html").render(
            name=name,
            title=title,
            shared=caveats(everything),
            series=SERIES,
            rows=rows,
            on_demos=on_demos,
            picture=comparison_picture(
                rows, f"{title} (published: on DEMoS)", figures / f"papers-{name}.svg"
            ),
            selections={
                describe(cell): chosen
                for cell, ours in grid.items()
                if cell.endswith("6-discretised")
                and NO_LEAK in ours
                and (chosen := selection(ours[NO_LEAK]))
            },
            confusions={
                describe(cell): confusions(cell, ours) for cell, ours in grid.items() if on_demos
            },
        )


def describe(cell: Cell) -> str:
    return "{}, {} emotions, {}".format(*cell.split("-"))
