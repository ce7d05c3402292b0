"""Results and comparisons for a paper: as Markdown, LaTeX or CSV. A user's text stays text."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from affetto.evaluation.comparison import LEVEL, Comparison
from affetto.evaluation.measures import Measure, measure_of
from affetto.evaluation.metrics import scores_by
from affetto.evaluation.results import Result
from affetto.files import inert
from affetto.reporting import card
from affetto.reporting.formatting import (
    comparable,
    interval,
    marked,
    marks,
    score,
    terms,
    tested_on,
)

Format = Literal["markdown", "latex", "csv"]
Sections = Sequence[tuple[str, list[list[str]]]]  # rows of cells, under their headings

LEAST_P = 0.001
SCORES = ("clips", "uar", "uar_low", "uar_high", "accuracy", "macro_f1")
RATING_SCORES = ("ccc", "ccc_low", "ccc_high", "pearson", "rmse", "mae")
LATEX = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",  # a letter in the default font, and a command under babel
    **{sign: f"{{{sign}}}" for sign in "[*`"},  # else part of the `\\` before, or of a ligature
}


def results_table(results: Sequence[Result], form: Format, by: str | None = None) -> str:
    """Those that can be ranked against one another stand together, the best first.

    With `by`, each has a row for each value of that column, which its predictions must hold.
    """
    groups = [
        (_tested_on(group[0]), [row for result in group for row in _scores(result, by)])
        for group in comparable(results)
    ]
    if form == "csv":
        return _csv(
            [
                {"experiment": result.name, "tested_on": heading}
                | ({"column": by, "value": value} if by else {})
                | {name: scores[name] for name in (*SCORES, *RATING_SCORES) if name in scores}
                | ({"classes": len(scores["recall"])} if "recall" in scores else {})
                | {"caveats": "; ".join(marks(result))}
                for heading, rows in groups
                for result, value, scores in rows
            ]
        )
    texts = ["Experiment", by] if by else ["Experiment"]
    tables: dict[Measure, list[tuple[str, list[list[str]]]]] = defaultdict(list)
    for heading, rows in groups:
        tables[measure_of(rows[0][2])].append((heading, [_cells(*row) for row in rows]))
    return "\n\n".join(_table(form, texts, _header(x, by), own) for x, own in tables.items())


def _header(measure: Measure, by: str | None) -> list[str]:
    leading, *others = (
        _with_unit(x, measure) for x in (measure.title, *dict(measure.others).values())
    )
    return [leading, "95% interval", others[0], "Clips" if by else others[1]]


def _scores(result: Result, by: str | None) -> list[tuple[Result, str, Mapping[str, Any]]]:
    if not by:
        return [(result, "", {"clips": len(result.predictions), **result.metrics})]
    parts = scores_by(result.predictions, by, result.provenance.task.scores)
    return [(result, *scores) for scores in parts.items()]


def _cells(result: Result, value: str, scores: Mapping[str, Any]) -> list[str]:
    measure = measure_of(scores)
    first, second = (measure.text(scores.get(name)) for name, _ in measure.others)
    figures = [score(scores), interval(scores), first]
    if not value:
        return [marked(result), *figures, second]
    have, of = len(scores.get("recall", ())), len(result.metrics.get("recall", ()))
    value += f" ({have} of {of} classes)" * (have < of)
    return [marked(result), value, *figures, f"{scores['clips']:,}"]


def comparison_table(found: Comparison, form: Format) -> str:
    a, b, name, measure = found.a, found.b, found.measure, measure_of(found.a.metrics)
    if form == "csv":
        figures = ("difference", "low", "high", "p_value", "units", "unit", "comparable")
        row: dict[str, Any] = {"a": a.name, "b": b.name}
        row |= {f"{name}_a": a.metrics[name], f"{name}_b": b.metrics.get(name)}
        row |= {name: getattr(found, name) for name in figures}
        row |= {"caveats_a": "; ".join(marks(a)), "caveats_b": "; ".join(marks(b))}
        return _csv([row | {"notes": " ".join(found.reasons + found.notes)}])
    rows = [[marked(x), score(x.metrics), interval(x.metrics), ""] for x in (a, b)]
    if found.comparable:
        rows.append([f"Difference, paired over {found.units:,} {found.unit}", *_figures(found)])
    heading = _tested_on(a) if found.comparable else "Not comparable"
    titles = (_with_unit(x.title, x) for x in dict.fromkeys([measure, measure_of(b.metrics)]))
    numbers = [" or ".join(titles), "95% interval", "p"]
    return _table(form, ["Experiment"], numbers, [(heading, rows)], found.reasons + found.notes)


def comparison_in_words(found: Comparison) -> Iterator[str]:
    for result in (found.a, found.b):
        measure = measure_of(result.metrics)
        figure = f"{score(result.metrics)}{measure.unit} {measure.title}"
        yield f"{marked(result)}: {figure} ({interval(result.metrics)})"
    if found.difference is None or found.p_value is None:
        yield "They are not comparable, so no difference is given."
        yield from (f"  {reason}" for reason in found.reasons)
        return
    difference, ends, p = _figures(found)
    yield (
        f"Difference: {difference}{measure.change_unit} (95% interval {ends}), "
        f"p {p if '<' in p else f'= {p}'}, paired over {found.units:,} {found.unit}."
    )
    if found.p_value < LEVEL:
        yield f"{(found.a if found.difference > 0 else found.b).name} is better, at the 5% level."
    else:
        yield "That may be luck: the interval includes zero."
    yield from found.notes


def _figures(found: Comparison) -> list[str]:
    difference, low, high, p = (vars(found)[x] for x in ("difference", "low", "high", "p_value"))
    p_text = f"< {LEAST_P}" if p < LEAST_P else f"{p:.3f}"
    change = measure_of(found.a.metrics).change
    return [change(difference), f"{change(low)} to {change(high)}", p_text]


def _tested_on(result: Result) -> str:
    return f"{tested_on(result)}: {terms(result)}"


def _with_unit(title: str, measure: Measure) -> str:
    return f"{title} ({measure.unit})" if measure.unit else title


def _csv(rows: list[dict[str, Any]]) -> str:
    table = pd.DataFrame(rows).round(6).map(inert)
    return table.to_csv(index=False, lineterminator="\n").rstrip("\n")


def _table(
    form: Format,
    texts: list[str],
    numbers: list[str],
    sections: Sections,
    notes: Sequence[str] = (),
) -> str:
    header = texts + numbers
    if form == "markdown":
        tables = (
            f"**{card.text(title)}**\n\n{card.table(header, rows)}" for title, rows in sections
        )
        return "\n\n".join([*tables, *(f"Note: {card.text(note)}" for note in notes)])

    def line(cells: list[str]) -> str:
        figures = (re.sub(r"-(?=\d)", "$-$", latex(cell)) for cell in cells[len(texts) :])
        return " & ".join([*map(latex, cells[: len(texts)]), *figures]) + r" \\"

    def across(text: str, column: str) -> str:
        return rf"\multicolumn{{{len(header)}}}{{{column}}}{{{text}}} \\"

    lines = [
        rf"\begin{{tabular}}{{{'l' * len(texts)}{'r' * len(numbers)}}}",
        r"\hline",
        line(header),
    ]
    for title, rows in sections:
        lines += [r"\hline", across(rf"\emph{{{latex(title)}}}", "l"), *map(line, rows)]
    lines += [r"\hline", *(across(rf"\footnotesize {latex(note)}", "l") for note in notes)]
    return "\n".join([*lines, r"\end{tabular}"])


def latex(text: str) -> str:
    plain = " ".join("".join(sign if sign.isprintable() else " " for sign in text).split())
    return re.sub("-(?=-)", "-{}", plain.translate(str.maketrans(LATEX)))
