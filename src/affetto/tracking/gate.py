"""Whether a candidate may replace the champion. It looks at out-of-fold predictions alone."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from affetto.evaluation.metrics import recalls, resampled_uar, uar, uar_by
from affetto.evaluation.results import Record, Result
from affetto.reporting.words import flatten, interval, percent, points
from affetto.tracking.verdict import Gate, Verdict

ROUNDING = 1e-9


def recipe(record: Record) -> dict[str, Any]:
    """The settings that are not about which clips are used."""
    settings = flatten(record.parameters).items()
    return {key: value for key, value in settings if not re.match(r"split\.|.*\.clips$", key)}


def split_setting(record: Record, name: str) -> Any:
    return record.parameters.get("split", {}).get(name)


def trial_terms(record: Record) -> tuple[Any, ...]:
    """What makes a score easier or harder to get, whatever the model."""
    return record.protocol, record.classes, split_setting(record, "folds")


def shared(candidate: Result, champion: Result) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each one's rows for the sounds that both were tested on, under the same label."""
    keys = ["audio", "label"]
    new, old = (
        rows.assign(repeat=rows.groupby(keys).cumcount())
        for rows in (candidate.predictions, champion.predictions)
    )
    both = new.merge(old[[*keys, "repeat", "predicted"]].rename(columns={"predicted": "before"}))
    return both, both.assign(predicted=both["before"])


def faults(candidate: Result, gate: Gate) -> Iterator[str]:
    """What bars a model whatever the champion."""
    record, score = candidate.record, candidate.metrics["uar"]
    if record.leaky:
        yield f"Its protocol, {record.protocol}, is leaky, and such a score is never promoted."
    elif not record.unseen_speakers and candidate.predictions["speaker"].nunique() > 1:
        yield "It was scored on speakers that it trained on. Use a split with `protocol: speakers`."
    floor = 1 / len(record.classes) + 0.1 if gate.floor is None else gate.floor
    if score < floor - ROUNDING:
        yield f"Its UAR, {percent(score)}, is under the floor of {percent(floor)}."


def mismatches(candidate: Result, champion: Result) -> Iterator[str]:
    """Where the candidate sat an easier or a smaller test."""
    ours, theirs = candidate.record, champion.record
    if lost := [label for label in theirs.classes if label not in ours.classes]:
        yield f"It lacks classes that the champion tells: {', '.join(lost)}."
    if lost := sorted({*champion.predictions["gender"]} - {*candidate.predictions["gender"], ""}):
        yield f"It was not scored on {' or '.join(lost)} speakers, and the champion was."
    if theirs.unseen_speakers and not ours.unseen_speakers:
        yield "The champion was scored on unseen speakers, and it was not."
    if split_setting(ours, "tested") and not split_setting(theirs, "tested"):
        yield "It was tested on only some of its folds. Take `tested` out of its split."


def falls(new: pd.DataFrame, old: pd.DataFrame, gate: Gate) -> Iterator[str]:
    measures = [
        ("UAR for {} speakers", uar_by(old, "gender"), uar_by(new, "gender"), gate.gender_margin),
        ("Recall of {}", recalls(old), recalls(new), gate.class_margin),
    ]
    for title, before, after, margin in measures:
        for name, was in before.items():
            if was - after[name] > margin + ROUNDING:
                yield (
                    f"{title.format(name)} falls from {percent(was)} to {percent(after[name])}, "
                    f"past the margin of {percent(margin)}."
                )


def compare(new: pd.DataFrame, old: pd.DataFrame, gate: Gate, *, grown: bool = False) -> Verdict:
    gain = uar(new) - uar(old)
    wins = float(np.mean(resampled_uar(new) - resampled_uar(old) > ROUNDING))
    objections = list(falls(new, old, gate))
    findings = [
        f"On {len(new)} shared clips its UAR is {percent(uar(new))} against {percent(uar(old))} "
        f"({points(gain)}). It wins {percent(wins)}% of the draws of speakers."
    ]
    if grown and gain >= -gate.tolerance - ROUNDING:
        findings.append("It is the champion's recipe on more data, and need only be no worse.")
    elif gain <= ROUNDING:
        objections.insert(0, "It is no better than the champion.")
    elif wins < gate.confidence:
        needed = percent(gate.confidence)
        objections.insert(0, f"Its gain may be luck: it must win {needed}% of the draws.")
    return Verdict(objections, findings)


def judge(
    candidate: Result, champion: Result | None, gate: Gate, again: Callable[[Record], Result]
) -> Verdict:
    """`again` trains and scores the champion's recipe on the candidate's clips and folds."""
    objections = list(faults(candidate, gate))
    if champion is not None:
        objections += mismatches(candidate, champion)
    if objections:
        return Verdict(objections)
    if champion is None:
        score = percent(candidate.metrics["uar"])
        return Verdict([], [f"There is no champion, and its UAR, {score}, clears the floor."])

    if recipe(candidate.record) == recipe(champion.record):
        return judge_same_recipe(candidate, champion, gate)
    new, old = shared(candidate, champion)
    enough = gate.overlap * max(len(candidate.predictions), len(champion.predictions))
    if len(new) >= enough and trial_terms(candidate.record) == trial_terms(champion.record):
        return compare(new, old, gate)
    why = "The clips, classes or folds have changed, so the champion's recipe was scored on these."
    return compare(*shared(candidate, again(champion.record)), gate).after(why)


def judge_same_recipe(candidate: Result, champion: Result, gate: Gate) -> Verdict:
    """Scored again, the recipe would only meet itself, so it is held to what the champion did."""
    classes, rows = champion.record.classes, candidate.predictions
    grown = len(rows) > len(champion.predictions)
    added = [label for label in candidate.record.classes if label not in classes]
    if added:
        likeliest = rows[[f"p_{label}" for label in classes]].to_numpy().argmax(axis=1)
        rows = rows.assign(predicted=np.array(classes)[likeliest])
    new, old = shared(replace(candidate, predictions=rows), champion)
    if len(new) >= gate.overlap * len(champion.predictions):
        verdict = compare(new, old, gate, grown=grown)
        left_out = f"Its new classes are left out of the comparison: {', '.join(added)}."
        return verdict.after(left_out) if added else verdict
    ours, theirs = candidate.metrics, champion.metrics
    objections = [] if grown else ["It is the champion's recipe, on no more data."]
    if ours["uar_high"] < theirs["uar_low"]:
        objections.append("Its score is clearly below the champion's.")
    finding = (
        "It shares too few clips with the champion for a paired comparison. On its own clips its "
        f"UAR is {interval(ours)}, and the champion's was {interval(theirs)}."
    )
    return Verdict(objections, [finding])
