"""The report: one HTML file that needs nothing beside it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from affetto.data.labels import in_order
from affetto.evaluation.measures import measure_of
from affetto.evaluation.metrics import confusion
from affetto.evaluation.results import Result
from affetto.reporting import formatting, summary
from affetto.reporting.choices import choices, seed_spread
from affetto.reporting.figures import MOST_NUMBERED_CLASSES, curves_figure, embed, main_figure
from affetto.reporting.formatting import comparable, corpora, is_outside, ranked, standing
from affetto.reporting.style import drawing

TEMPLATES = Environment(
    loader=PackageLoader("affetto.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
FILTERS = (
    "accounting",
    "chance",
    "corpora",
    "flatten",
    "interval",
    "marks",
    "percent",
    "points",
    "raters",
    "score",
    "scored",
    "speech",
    "standing",
    "terms",
    "tested_on",
)
TEMPLATES.filters.update({name: getattr(formatting, name) for name in FILTERS}, in_order=in_order)
TEMPLATES.filters.update(measure=measure_of, choices=choices, seed_spread=seed_spread)

Scores = Mapping[str, Any]


@dataclass(frozen=True)
class Panel:
    result: Result
    images: list[Markup]
    speakers: list[tuple[str, float]]
    counts: Scores | None  # of its confusions, where the picture has no room for them


def panel(result: Result, figures: Path) -> Panel:
    pictures = [main_figure(result)]
    if len(result.curves):
        pictures.append(("curves", curves_figure, "Learning curves"))
    images = []
    for kind, draw, title in pictures:
        with drawing(4.6, 4.4) as figure:
            draw(figure, result)
            path = figures / f"{result.name}-{kind}.svg"
            images.append(embed(figure, path, f"{title} of {result.name}"))
    counts = None
    if len(classes := result.provenance.classes) > MOST_NUMBERED_CLASSES:
        counts = confusion(result.predictions, classes).to_dict("index")
    return Panel(result, images, summary.speaker_scores(result), counts)


def cross_corpus(
    results: Mapping[str, Result], evaluations: Sequence[Scores]
) -> dict[str, dict[str, list[Scores]]]:
    """Scores by experiment and tested corpus, for the experiments tested outside their own."""
    matrix: dict[str, dict[str, list[Scores]]] = {}
    for evaluation in evaluations:
        result = results[evaluation["experiment"]]
        if not (evaluation["conditions"] and is_outside(evaluation, result.provenance)):
            continue
        own = {**result.metrics, "emotions": result.provenance.classes, "own": True}
        own["clips"] = len(result.predictions)
        row = matrix.setdefault(result.name, {corpora(result.provenance): [own]})
        cell = {**evaluation, **evaluation["conditions"]["clean"], "standing": standing(evaluation)}
        row.setdefault(" + ".join(evaluation["tested_on"]), []).append(cell)
    return matrix


def shared_audits(audits: Mapping[str, Scores]) -> list[tuple[list[str], Scores]]:
    """Each distinct audit once, with the experiments that it is about."""
    names = defaultdict(list)
    for name, audit in audits.items():
        names[repr(audit)].append(name)
    return [(group, audits[group[0]]) for group in names.values()]


def report_page(
    results: Sequence[Result],
    evaluations: Mapping[str, Scores],
    audits: Mapping[str, Scores],
    figures: Path,
    papers: Sequence[str] = (),
) -> str:
    results, scores = ranked(results), list(evaluations.values())
    by_name = {result.name: result for result in results}
    matrix = cross_corpus(by_name, scores)
    robustness = [found for found in scores if len(found["conditions"]) > 1]
    conditions = [name for found in robustness for name in found["conditions"] if name != "clean"]
    origins = {origin.name: origin for result in results for origin in result.provenance.origins}
    return TEMPLATES.get_template("report.html").render(
        summary=summary,
        results=by_name,
        groups=comparable(results),
        panels=[panel(result, figures) for result in results],
        matrix=matrix,
        evaluations=evaluations,
        tested=sorted({corpus for row in matrix.values() for corpus in row}),
        robustness=robustness,
        conditions=list(dict.fromkeys(conditions)),
        adapted=[found for found in scores if found.get("adaptation")],
        audits=shared_audits(audits),
        origins=list(origins.values()),
        papers=[Markup(section) for section in papers],
    )
