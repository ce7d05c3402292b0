"""The model card, which travels with a bundle."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from affetto.evaluation.measures import CCC, UAR, measure_of
from affetto.evaluation.results import Provenance
from affetto.features.excerpts import EXCERPTS
from affetto.reporting.choices import choices, seed_spread
from affetto.reporting.formatting import (
    accounting,
    chance,
    flatten,
    interval,
    is_outside,
    percent,
    raters,
    score,
    speech,
    standing,
)

Scores = Mapping[str, Any]

MEASURES = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro F1",
    "confidence": "Mean top probability",
    "calibration_error": "Expected calibration error",
    "coverage": "Clips whose 90% set holds the true emotion",
    "unfamiliar": "Clips flagged as unlike the training data",
}
RATING_MEASURES = {
    "pearson": "Pearson's r",
    "rmse": "Root mean squared error",
    "mae": "Mean absolute error",
    "bias": "Mean of the value less the rating",
    "coverage": "Share of clips whose 90% interval holds the rating",
    "interval_width": "Mean width of that interval",
    "unfamiliar": "Share of clips flagged as unlike the training data",
}
LIMITS = {
    UAR.name: "It always answers with one of its classes, also where none of them fits.",
    CCC.name: "Its values are on its own raters' scale, and stay within the range that they used.",
}
NON_COMMERCIAL = re.compile(r"\bNC\b|non-?commercial", re.IGNORECASE)
USE = """\
## Use and limits

- It says how a voice sounds, which need not be what the speaker feels.
- {}
- The EU AI Act (Regulation 2024/1689, Article 5(1)(f)) bars inferring people's emotions at work
  and in education, except for medical or safety reasons.
- Do not base a decision about a person on it."""


def text(value: object) -> str:
    """A user's words, which Markdown must not read as marks."""
    return re.sub(
        r"[\\`*\[\]<>|&~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(value).split())
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(text, line))} |" for line in lines)


def model_card(provenance: Provenance, metrics: Scores, evaluations: Sequence[Scores] = ()) -> str:
    outside = [evaluation for evaluation in evaluations if is_outside(evaluation, provenance)]
    parts = [
        f"# Model card: {text(provenance.experiment)}",
        *(f"**Caveat: {caveat}.**" for caveat in provenance.caveats),
        f"It rates speech for its {text(target)}."
        if (target := provenance.task.target)
        else f"It sorts speech into these classes: {text(', '.join(provenance.classes))}.",
        *headline(provenance, metrics, outside),
        *scores(metrics, provenance),
        *selection(metrics),
        *robustness(evaluations),
        *data(provenance),
        USE.format(LIMITS[measure_of(metrics).name]),
        "## Recipe",
        table(["Setting", "Value"], flatten(provenance.parameters).items()),
        table(["Input", "Hash"], {**provenance.data, "code": provenance.code}.items()),
    ]
    return "\n\n".join(parts) + "\n"


def headline(provenance: Provenance, metrics: Scores, outside: Sequence[Scores]) -> Iterable[str]:
    if provenance.classes:
        found = (
            f"its unweighted average recall (UAR) is **{score(metrics)}%** (95% interval "
            f"{interval(metrics)}; chance is {percent(1 / len(provenance.classes))})."
        )
    else:
        found = (
            f"its concordance correlation coefficient (CCC) is **{score(metrics)}** (95% interval "
            f"{interval(metrics)}; chance is 0)."
        )
    whom = "that it had not heard" if provenance.unseen_speakers else "that it knew"
    if by_corpus := provenance.protocol == "corpora":
        yield f"With each of its corpora left out of training in turn, over all clips, {found}"
    else:
        yield f"Inside its corpus, on speakers {whom}, {found}"
    yield from filter(None, [raters(metrics)])
    split = provenance.split
    filters = {"uses": split.where, "trains on": split.train_on, "is scored on": split.test_on}
    for title, values in filters.items():
        if chosen := [f"{column} is {' or '.join(map(str, x))}" for column, x in values.items()]:
            yield f"It {title} only the clips whose {text(' and whose '.join(chosen))}."
    if split.column:
        yield f"It is not trained on the test part of the column {text(split.column)}."
    if not provenance.unseen_speakers:
        yield "That figure says nothing about new speakers."
    if all(map(standing, outside)) and not by_corpus:
        yield (
            "**Expect it to be much weaker outside its corpus.** This card has no such score. To "
            "measure one, `affetto add` recordings like yours, name them as `clips` and "
            f"`{provenance.experiment}` as `experiment` under `evaluations` in `params.yaml`, and "
            f"`affetto run`. The score appears in `reports/cards/{provenance.experiment}.md`."
        )
    tabled = [x for x in outside if by_corpus and x["conditions"] and not standing(x)]
    if tabled:
        yield from on_test_corpora(tabled)
    for evaluation in outside:
        if evaluation not in tabled:
            yield " ".join([*elsewhere(evaluation), *accounting(evaluation)])


def on_test_corpora(evaluations: Sequence[Scores]) -> Iterable[str]:
    heading = _heading(evaluations[0]["conditions"]["clean"])
    rows, notes = [], []
    for evaluation in evaluations:
        corpus, clean = " + ".join(evaluation["tested_on"]), evaluation["conditions"]["clean"]
        emotions, restricted = evaluation["emotions"], evaluation.get("restricted")
        row = {"Corpus": corpus, "Clips": f"{evaluation['clips']:,}"}
        row |= {heading: score(clean), "95% interval": interval(clean)}
        if emotions:
            whole = len(emotions) == len(evaluation["answers"])
            row["Restricted"] = (
                f"{score(restricted)} ({interval(restricted)})" if restricted else ""
            )
            row["Emotions"] = f"all {len(emotions)}" if whole else ", ".join(emotions)
        rows.append(row)
        tested, *others = accounting(evaluation)
        if said := others if evaluation["scored"].keys() == {"new"} else [tested, *others]:
            notes.append(" ".join([f"{text(corpus)}.", *said]))
    header = [name for name in rows[0] if any(row[name] for row in rows)]
    legend = ["These are the bundle's scores on corpora that it was not trained on."]
    if evaluations[0]["emotions"]:
        legend.append(f"Chance is {chance(evaluations[0])}.")
    if "Restricted" in header:
        legend.append(
            "Restricted is the UAR if it could answer only with the corpus's emotions, unlike in "
            "`predict`."
        )
    yield " ".join(legend)
    yield table(header, ([row[name] for name in header] for row in rows))
    yield from notes


def elsewhere(evaluation: Scores) -> Iterable[str]:
    corpus, emotions = text(" and ".join(evaluation["tested_on"])), evaluation["emotions"]
    if not (clean := evaluation["conditions"].get("clean")):
        yield f"It could not be tested on {corpus}."
        return
    why, measure = standing(evaluation), measure_of(clean)
    figure = score(clean) + measure.unit
    among = (
        f"; chance is {chance(evaluation)}), over {text(', '.join(emotions))}" if emotions else ")"
    )
    yield (
        (
            f"On {corpus} ({why}), its {measure.title} is {figure}"
            if why
            else f"Outside it, on {corpus}, its {measure.title} is **{figure}**"
        )
        + f" ({interval(clean)}{among}."
    )
    if restricted := evaluation.get("restricted"):
        yield (
            f"If it could answer only with those {len(emotions)} emotions, unlike in `predict`, "
            f"it would be {percent(restricted['uar'])}% ({interval(restricted)})."
        )


def _heading(metrics: Scores) -> str:
    measure = measure_of(metrics)
    return ", ".join(filter(None, [measure.title, measure.unit]))


def scores(metrics: Scores, provenance: Provenance) -> Iterable[str]:
    measure = measure_of(metrics)
    titles, by_gender = MEASURES if measure is UAR else RATING_MEASURES, f"{measure.name}_by_gender"
    rows = {title: metrics.get(name) for name, title in titles.items()}
    rows |= {f"{measure.title}, {gender} speakers": x for gender, x in metrics[by_gender].items()}
    rows |= {f"Recall of {label}": recall for label, recall in metrics.get("recall", {}).items()}
    yield "## Scores"
    split = provenance.split
    fitted = "the training side" if split.column or split.train_on else "all of them"
    yield f"Each clip was scored by a model fitted without it. The bundle is fitted on {fitted}."
    figures = ((name, measure.text(x)) for name, x in rows.items() if x is not None)
    yield table(["Measure", measure.unit or "Value"], figures)
    for column, values in metrics.get("by", {}).items():
        cells = ((x, f"{y['clips']:,}", score(y), interval(y)) for x, y in values.items())
        yield table([column.capitalize(), "Clips", _heading(metrics), "95% interval"], cells)
    if "coverage" not in metrics:
        yield "Those models had no inner folds, so they were not calibrated. The bundle is."
    if not metrics[by_gender]:
        yield "The corpus gives no genders, so a gap between them would go unnoticed."


def selection(metrics: Scores) -> Iterable[str]:
    if spread := seed_spread(metrics):
        title = measure_of(metrics).title
        yield f"These scores and the bundle are the first seed's. {title}: {spread}."
    if chosen := choices(metrics):
        count = metrics["search"]["candidates"]
        yield f"Each model chose from {count} candidates, on its own training speakers."
        yield table(["Model", "Settings"], chosen.items())


def robustness(evaluations: Sequence[Scores]) -> Iterable[str]:
    rows = [
        (" + ".join(evaluation["tested_on"]), condition, score(found), interval(found))
        for evaluation in evaluations
        for condition, found in evaluation["conditions"].items()
        if len(evaluation["conditions"]) > 1
    ]
    if rows:
        title = _heading(next(x for own in evaluations for x in own["conditions"].values()))
        yield "## Robustness"
        yield table(["Corpus", "Condition", title, "95% interval"], rows)
    for evaluation in evaluations:
        if len(evaluation["conditions"]) > 1:
            yield " ".join(
                [f"{text(' + '.join(evaluation['tested_on']))}.", *accounting(evaluation)]
            )


def data(provenance: Provenance) -> Iterable[str]:
    yield "## Data and licence"
    yield table(
        ["Corpus", "Credit", "Licence", "Speech"],
        (
            (
                origin.name,
                origin.credit or "not stated",
                origin.licence or "not stated",
                speech(origin),
            )
            for origin in provenance.origins
        ),
    )
    if any(origin.acted for origin in provenance.origins):
        yield "The speech was acted. Emotion in everyday speech is fainter, and harder to tell."
    if names := [text(x.name) for x in provenance.origins if NON_COMMERCIAL.search(x.licence)]:
        *others, last = names
        which = f"{', '.join(others)} and {last} are" if others else f"{last} is"
        yield f"{which} for non-commercial use: treat this model the same way."
    if start := provenance.start:
        yield f"It starts from the built-in model `{start}`, whose card's licences hold for it too."
    encoder = provenance.parameters.get("features", {}).get("encoder")
    if excerpt := EXCERPTS.get(encoder):
        yield (
            f"Its encoder is the first {excerpt.layers} layers of {excerpt.repository} (Radford et "
            f"al., 2022), at revision `{excerpt.revision}`, under the licence {excerpt.licence}."
        )
    elif encoder:
        yield f"Its encoder, {text(encoder)}, has a licence of its own."
    if provenance.parameters.get("features", {}).get("kind") == "compare":
        yield "Its features come from openSMILE, which is licensed for non-commercial use."
