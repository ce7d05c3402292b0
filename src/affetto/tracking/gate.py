"""Whether a candidate may replace the champion. It looks at out-of-fold predictions alone."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from affetto.config import Settings
from affetto.evaluation.metrics import recalls, resampled_uar, uar, uar_by
from affetto.evaluation.results import Record, Result
from affetto.reporting.words import flatten, percent, points

ROUNDING = 1e-9


class Gate(Settings):
    """The `gate` of params.yaml. Scores and margins are fractions."""

    candidate: str | None = None  # what `affetto retrain` offers; by default the champion's name
    branch: str = "main"  # the only one on which `affetto retrain` promotes
    floor: float | None = Field(None, ge=0, le=1)  # the least UAR; by default chance and 0.1
    confidence: float = Field(0.95, ge=0.5, le=1)  # the share of draws of speakers to win
    tolerance: float = Field(0.01, ge=0, le=1)  # what the same recipe may lose on more data
    gender_margin: float = Field(0.03, ge=0, le=1)
    class_margin: float = Field(0.1, ge=0, le=1)
    overlap: float = Field(0.5, gt=0, le=1)  # the share of its clips that each must share


@dataclass(frozen=True)
class Verdict:
    objections: list[str]
    findings: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.objections

    @property
    def reasons(self) -> list[str]:
        return [*self.objections, *self.findings]


def recipe(record: Record) -> dict[str, Any]:
    """The settings that are not about which clips are used."""
    settings = flatten(record.parameters).items()
    return {key: value for key, value in settings if not re.match(r"split\.|.*\.clips$", key)}


def trial_terms(record: Record) -> tuple[Any, ...]:
    """What makes a score easier or harder to get, whatever the model."""
    return record.protocol, record.classes, record.parameters.get("split", {}).get("folds")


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


def mismatches(candidate: Record, champion: Record) -> Iterator[str]:
    if lost := [label for label in champion.classes if label not in candidate.classes]:
        yield f"It lacks classes that the champion tells: {', '.join(lost)}."
    if champion.unseen_speakers and not candidate.unseen_speakers:
        yield "The champion was scored on unseen speakers, and it was not."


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


def compare(new: pd.DataFrame, old: pd.DataFrame, gate: Gate, *, grown: bool) -> Verdict:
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
        objections += mismatches(candidate.record, champion.record)
    if objections:
        return Verdict(objections)
    if champion is None:
        score = percent(candidate.metrics["uar"])
        return Verdict([], [f"There is no champion, and its UAR, {score}, clears the floor."])

    ours, theirs = len(candidate.predictions), len(champion.predictions)
    same_recipe = recipe(candidate.record) == recipe(champion.record)
    grown = same_recipe and ours > theirs
    new, old = shared(candidate, champion)
    # A recipe scored again would only meet itself, so it is held to the old clips where it can be.
    enough = gate.overlap * (theirs if same_recipe else max(ours, theirs))
    if len(new) >= enough and trial_terms(candidate.record) == trial_terms(champion.record):
        return compare(new, old, gate, grown=grown)
    twin = same_recipe and candidate.record.code == champion.record.code
    rival = candidate if twin else again(champion.record)
    verdict = compare(*shared(candidate, rival), gate, grown=grown)
    why = "The clips, classes or folds have changed, so the champion's recipe was scored on these."
    return Verdict(verdict.objections, [why, *verdict.findings])
