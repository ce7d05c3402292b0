"""The model card, which travels with a bundle."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from affetto.evaluation.results import Provenance
from affetto.features.excerpts import EXCERPTS
from affetto.reporting.formatting import (
    accounting,
    chance,
    flatten,
    interval,
    is_outside,
    percent,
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
USE = """\
## Use and limits

- It says how a voice sounds, which need not be what the speaker feels.
- It always answers with one of its classes, also where none of them fits.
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
        f"It sorts speech into these classes: {text(', '.join(provenance.classes))}.",
        *headline(provenance, metrics, outside),
        *scores(metrics),
        *robustness(evaluations),
        *data(provenance),
        USE,
        "## Recipe",
        table(["Setting", "Value"], flatten(provenance.parameters).items()),
        table(["Input", "Hash"], {**provenance.data, "code": provenance.code}.items()),
    ]
    return "\n\n".join(parts) + "\n"


def headline(provenance: Provenance, metrics: Scores, outside: Sequence[Scores]) -> Iterable[str]:
    score = (
        f"its unweighted average recall (UAR) is **{percent(metrics['uar'])}%** "
        f"(95% interval {interval(metrics)}; chance is {percent(1 / len(provenance.classes))})."
    )
    whom = "that it had not heard" if provenance.unseen_speakers else "that it knew"
    if by_corpus := provenance.protocol == "corpora":
        yield f"With each of its corpora left out of training in turn, over all clips, {score}"
    else:
        yield f"Inside its corpus, on speakers {whom}, {score}"
    split = provenance.split
    for title, values in {"uses": split.where, "trains on": split.train_on}.items():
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
    for evaluation in outside:
        yield " ".join([*elsewhere(evaluation), *accounting(evaluation)])


def elsewhere(evaluation: Scores) -> Iterable[str]:
    corpus, emotions = text(" and ".join(evaluation["tested_on"])), evaluation["emotions"]
    if not (clean := evaluation["conditions"].get("clean")):
        yield f"It could not be tested on {corpus}."
        return
    why, score = standing(evaluation), f"{percent(clean['uar'])}%"
    yield (
        (
            f"On {corpus} ({why}), its UAR is {score}"
            if why
            else f"Outside it, on {corpus}, its UAR is **{score}**"
        )
        + f" ({interval(clean)}; chance is {chance(evaluation)}), over {text(', '.join(emotions))}."
    )
    if restricted := evaluation.get("restricted"):
        yield (
            f"If it could answer only with those {len(emotions)} emotions, unlike in `predict`, "
            f"it would be {percent(restricted['uar'])}% ({interval(restricted)})."
        )


def scores(metrics: Scores) -> Iterable[str]:
    rows = {title: metrics.get(name) for name, title in MEASURES.items()}
    rows |= {f"UAR, {gender} speakers": uar for gender, uar in metrics["uar_by_gender"].items()}
    rows |= {f"Recall of {label}": recall for label, recall in metrics["recall"].items()}
    yield "## Scores"
    yield "Each clip was scored by a model fitted without it. The bundle is fitted on all of them."
    yield table(["Measure", "%"], ((name, percent(x)) for name, x in rows.items() if x is not None))
    for column, values in metrics.get("by", {}).items():
        cells = ((x, f"{y['clips']:,}", percent(y["uar"]), interval(y)) for x, y in values.items())
        yield table([column.capitalize(), "Clips", "UAR, %", "95% interval"], cells)
    if "coverage" not in metrics:
        yield "Those models had no inner folds, so they were not calibrated. The bundle is."
    if not metrics["uar_by_gender"]:
        yield "The corpus gives no genders, so a gap between them would go unnoticed."


def robustness(evaluations: Sequence[Scores]) -> Iterable[str]:
    rows = [
        (" + ".join(evaluation["tested_on"]), condition, percent(found["uar"]), interval(found))
        for evaluation in evaluations
        for condition, found in evaluation["conditions"].items()
        if len(evaluation["conditions"]) > 1
    ]
    if rows:
        yield "## Robustness"
        yield table(["Corpus", "Condition", "UAR, %", "95% interval"], rows)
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
    for origin in provenance.origins:
        if re.search(r"\bNC\b|non-?commercial", origin.licence, re.IGNORECASE):
            yield f"{text(origin.name)} is for non-commercial use: treat this model the same way."
    if start := provenance.parameters["model"].get("start"):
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
