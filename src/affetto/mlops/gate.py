"""The promotion gate: may a candidate replace the champion? It reads out-of-fold predictions."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from affetto import features, models
from affetto.config import parse_kind
from affetto.errors import UserError
from affetto.evaluation.comparison import ROUNDING, Pairs, champion_side, outcomes, p_value, pair
from affetto.evaluation.measures import CCC, UAR
from affetto.evaluation.metrics import resampled_uar, uar, uar_interval
from affetto.evaluation.protocols import HEARD_BEFORE
from affetto.evaluation.results import Provenance, Result
from affetto.mlops import rating_gate, relabelling
from affetto.mlops.verdict import Verdict
from affetto.pipeline.params import Gate
from affetto.reporting.formatting import interval, percent, points, score

KINDS = {"model": models.KINDS, "features": features.KINDS}
ABOUT_CLIPS = {"split", "clips"}
UNWRITTEN = ("soft_labels", "corpus_penalty")  # a record leaves these out while they are off

OVER_CHANCE = 0.1  # what the default floor asks of the UAR


def same_recipe(candidate: Provenance, champion: Provenance) -> bool:
    """A setting that came after the champion makes no difference while it has its default."""
    ours, theirs = candidate.parameters, dict(champion.parameters)
    if ("augmentation" in ours) != ("augmentation" in theirs):
        return False
    if not agree(ours, theirs):
        return False
    if any(ours["model"].get(key) != theirs["model"].get(key) for key in UNWRITTEN):
        return False
    for section, kinds in KINDS.items():
        if ours.get(section, {}).keys() - theirs.get(section, {}).keys():
            theirs[section] = with_defaults(kinds, theirs.get(section, {}))
    return agree(ours, theirs)


def agree(ours: Any, theirs: Any) -> bool:
    """Whether the settings that both have are equal."""
    if isinstance(ours, Mapping) and isinstance(theirs, Mapping):
        return all(agree(ours[key], theirs[key]) for key in {*ours} & {*theirs} - ABOUT_CLIPS)
    return bool(ours == theirs)


def with_defaults(kinds: Mapping[str, str], stored: dict[str, Any]) -> dict[str, Any]:
    entry = {key: value for key, value in stored.items() if key not in ABOUT_CLIPS}
    with suppress(UserError):  # it may hold a setting that is gone
        return parse_kind(kinds, entry, "").model_dump(mode="json", exclude_none=True) | stored
    return stored


def evaluation_setup(provenance: Provenance) -> tuple[object, ...]:
    """What makes a score easier or harder to get, whatever the model."""
    chosen = {"folds", "where", "map", "train_on", "test_on", "column", "dev"}
    return provenance.protocol, provenance.classes, provenance.split.model_dump(include=chosen)


def under_floor(candidate: Result, gate: Gate) -> Iterator[str]:
    found, low = candidate.metrics["uar"], uar_interval(candidate.predictions)[0]
    chance = 1 / candidate.predictions["label"].nunique()
    floor = chance + OVER_CHANCE if gate.floor is None else gate.floor
    unsure = f"Its UAR is {percent(found)}, but on {len(candidate.predictions)} clips it may be"
    if found < floor - ROUNDING:
        yield f"Its UAR, {percent(found)}, is under the floor of {percent(floor)}."
    elif gate.floor is None and low <= chance:
        yield f"{unsure} as low as {percent(low)}, and guessing gives {percent(chance)}."
    elif gate.floor is not None and low < floor - ROUNDING:
        yield f"{unsure} as low as {percent(low)}, under the floor of {percent(floor)}."


def leaks(candidate: Result) -> Iterator[str]:
    provenance = candidate.provenance
    if provenance.leaky:
        yield f"Its protocol, {provenance.protocol}, is leaky, and such a score is never promoted."
    elif provenance.protocol == HEARD_BEFORE:
        yield (
            f"It starts from {provenance.start}, which was trained on some of its speakers. Score "
            "it on a corpus that is new to that model. If only the names agree, give the corpus "
            "its own `voices` in params.yaml."
        )
    elif not provenance.unseen_speakers and candidate.predictions["speaker"].nunique() > 1:
        yield "It was scored on speakers that it trained on. Use a split with `protocol: speakers`."


def mismatches(candidate: Result, champion: Result) -> Iterator[str]:
    """Where the candidate's evaluation was easier or smaller than the champion's."""
    ours, theirs = candidate.provenance, champion.provenance
    if lost := [label for label in theirs.classes if label not in ours.classes]:
        yield f"It lacks classes that the champion tells: {', '.join(lost)}."
    if lost := sorted({*champion.predictions["gender"]} - {*candidate.predictions["gender"], ""}):
        yield f"It was not scored on {' or '.join(lost)} speakers, and the champion was."
    if theirs.unseen_speakers and not ours.unseen_speakers:
        yield "The champion was scored on unseen speakers, and it was not."
    if ours.tested_folds and not theirs.tested_folds:
        yield "It was tested on only some of its folds. Take `tested` out of its split."


def subgroup_regressions(pairs: Pairs, gate: Gate) -> Verdict:
    """A fall past its margin is an objection, unless so few clips could give it by chance."""
    objections, findings = [], []
    for title, column, margin in [
        ("UAR for {} speakers", "gender", gate.gender_margin),
        ("Recall of {}", "label", gate.class_margin),
    ]:
        groups = pairs[pairs[column] != ""].groupby(column)
        for name, part in groups:
            before, after = uar(champion_side(part)), uar(part)
            if before - after <= margin + ROUNDING:
                continue
            fall = (
                f"{title.format(name)} falls from {percent(before)} to {percent(after)} "
                f"on {len(part)} shared clips"
            )
            # Bonferroni's correction, since one of many classes will always fall.
            if p_value(-outcomes(part), part["label"]) <= gate.level / len(groups):
                objections.append(f"{fall}, past the margin of {percent(margin)}.")
            else:
                findings.append(f"{fall}, which may be chance and is not held against it.")
    return Verdict(objections, findings)


def describe_uar(pairs: Pairs) -> str:
    ours, theirs = uar(pairs), uar(champion_side(pairs))
    return (
        f"{len(pairs)} shared clips its UAR is {percent(ours)} against {percent(theirs)} "
        f"({points(ours - theirs)})."
    )


def superiority(pairs: Pairs, gate: Gate) -> Verdict:
    """A gain must hold over speakers, and rest on enough clips."""
    signs = outcomes(pairs)
    if uar(pairs) - uar(champion_side(pairs)) <= ROUNDING:
        return Verdict(["It is no better than the champion."])
    if p_value(signs, pairs["label"]) > max(gate.level, ROUNDING):
        won, lost = (signs > 0).sum(), (signs < 0).sum()
        return Verdict([f"Its gain may be luck: of the clips, it wins {won} and loses {lost}."])
    wins = np.mean(resampled_uar(pairs) - resampled_uar(champion_side(pairs)) > ROUNDING)
    share = f"{percent(math.floor(1000 * wins + ROUNDING) / 1000)}% of the draws"
    if wins < gate.confidence:
        needed = percent(gate.confidence)
        return Verdict([f"Its gain may be luck: it wins {share}, and must win {needed}%."])
    return Verdict([], [f"It wins {share}."])


def non_inferiority(pairs: Pairs, gate: Gate, data: str) -> Verdict:
    rule = f"It is the champion's recipe on {data}, and need only be no worse."
    if uar(champion_side(pairs)) - uar(pairs) <= gate.tolerance + ROUNDING:
        return Verdict([], [rule])
    if p_value(-outcomes(pairs), pairs["label"]) > gate.level:
        return Verdict([], [f"{rule} A loss of this size may be chance."])
    tolerance = percent(gate.tolerance)
    return Verdict([f"It is no better than the champion, and loses over {tolerance} points."])


def compare(pairs: Pairs, gate: Gate, data: str = "") -> Verdict:
    """`data` says how the data has improved, where the recipe is the champion's."""
    overall = non_inferiority(pairs, gate, data) if data else superiority(pairs, gate)
    return (
        Verdict([], [f"On {describe_uar(pairs)}"], pairs)
        + overall
        + subgroup_regressions(pairs, gate)
    )


def check_labels(pairs: Pairs, champion: Provenance, gate: Gate) -> Verdict:
    changed = relabelling.relabelled(pairs)
    if changed.empty:
        return Verdict([])
    count = relabelling.describe(changed)
    if objections := list(relabelling.label_objections(pairs, champion.classes, gate.level)):
        pairs = pairs.assign(label=pairs["old_label"])
        return Verdict(
            objections, [count, f"By the champion's labels, on {describe_uar(pairs)}"], pairs
        )
    return Verdict([], [f"{count} Both models are judged by the new labels."])


class Rules(NamedTuple):
    """What the gate does differently for each task."""

    under_floor: Callable[[Result, Gate], Iterator[str]]
    check_labels: Callable[[Pairs, Provenance, Gate], Verdict]
    compare: Callable[[Pairs, Gate, str], Verdict]


RULES = {
    UAR: Rules(under_floor, check_labels, compare),
    CCC: Rules(rating_gate.under_floor, rating_gate.check_labels, rating_gate.compare),
}


def judge(
    candidate: Result, champion: Result | None, gate: Gate, retrain: Callable[[Provenance], Result]
) -> Verdict:
    """`retrain` trains and scores the champion's recipe on the candidate's clips and folds."""
    task = candidate.provenance.task
    rules = RULES[task.measure]
    invalid = Verdict(list(leaks(candidate)))
    floor = Verdict(list(rules.under_floor(candidate, gate)))
    if champion is None:
        its = f"its {task.measure.title}, {score(candidate.metrics)}"
        if (invalid + floor).passed:
            return Verdict([], [f"There is no champion, and {its}, clears the floor."])
        return invalid + floor
    if task.target != (served := champion.provenance.task).target:
        other = (
            f"It {task.does}, and the champion {served.does}, so callers would get other answers. "
            f"Use it beside the champion, with `--model {candidate.name}`, or replace the champion "
            "with `--force`."
        )
        return Verdict([other]) + invalid + floor

    # Before any retraining, in which the champion's recipe would learn the same wrong labels.
    known = relabelling.label_pairs(candidate.predictions, champion.predictions)
    invalid += Verdict(list(mismatches(candidate, champion)))
    invalid += rules.check_labels(known, champion.provenance, gate)
    verdict = invalid + floor
    if not invalid.passed:
        return verdict
    if same_recipe(candidate.provenance, champion.provenance):
        return verdict + judge_same_recipe(candidate, champion, gate)
    pairs = pair(candidate.predictions, champion.predictions)
    enough = gate.overlap * max(len(candidate.predictions), len(champion.predictions))
    same_setup = evaluation_setup(candidate.provenance) == evaluation_setup(champion.provenance)
    if len(pairs) >= enough and same_setup:
        return verdict + rules.compare(pairs, gate, "")
    if not floor.passed:
        return verdict
    why = "The clips, classes or folds have changed, so the champion's recipe was scored on these."
    pairs = pair(candidate.predictions, retrain(champion.provenance).predictions)
    return verdict + Verdict([], [why]) + rules.compare(pairs, gate, "")


def restrict_classes(rows: pd.DataFrame, classes: list[str]) -> pd.DataFrame:
    """The clips of these classes, each answered with the likeliest of them."""
    likeliest = rows[[f"p_{label}" for label in classes]].to_numpy().argmax(axis=1)
    return rows.assign(predicted=np.array(classes)[likeliest])[rows["label"].isin(classes)]


def judge_same_recipe(candidate: Result, champion: Result, gate: Gate) -> Verdict:
    """Retraining the champion would only give the candidate, so its stored predictions are used."""
    classes, rows = champion.provenance.classes, candidate.predictions
    measure = candidate.provenance.task.measure
    added = [label for label in candidate.provenance.classes if label not in classes]
    pairs = pair(restrict_classes(rows, classes) if added else rows, champion.predictions)
    changed = relabelling.relabelled(pairs)
    data = ""
    if len(rows) > len(champion.predictions):
        data = "more data"
    elif len(changed) and relabelling.votes(changed).sum() >= 0:
        data = "corrected labels"
    if len(pairs) >= gate.overlap * len(champion.predictions):
        left_out = f"Its new classes are left out of the comparison: {', '.join(added)}."
        return Verdict([], [left_out] if added else []) + RULES[measure].compare(pairs, gate, data)
    ours, theirs = candidate.metrics, champion.metrics
    objections = [] if data else ["It is the champion's recipe, on no more data."]
    if ours[f"{measure.name}_high"] < theirs[f"{measure.name}_low"]:
        objections.append("Its score is clearly below the champion's.")
    finding = (
        "It shares too few clips with the champion for a paired comparison. On its own clips its "
        f"{measure.title} is {interval(ours)}, and the champion's was {interval(theirs)}."
    )
    return Verdict(objections, [finding])
