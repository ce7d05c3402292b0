"""The gate's rules for regressors: a floor, changed ratings, and a paired test of the CCC."""

from collections.abc import Iterator

from affetto.evaluation.comparison import (
    ROUNDING,
    Pairs,
    champion_side,
    paired_difference,
    paired_units,
)
from affetto.evaluation.measures import CCC
from affetto.evaluation.results import Provenance, Result
from affetto.mlops.relabelling import relabelled
from affetto.mlops.verdict import Verdict
from affetto.pipeline.params import Gate

USUAL_FLOOR = 0.2  # as far towards a perfect score as a UAR of 60% is for two classes
SAME_SCALE = 0.7  # the CCC of new ratings with old ones, from which they measure the same thing


def under_floor(candidate: Result, gate: Gate) -> Iterator[str]:
    score, low = candidate.metrics["ccc"], candidate.metrics["ccc_low"]
    floor = USUAL_FLOOR if gate.floor is None else gate.floor
    if score < floor - ROUNDING:
        yield f"Its CCC, {CCC.text(score)}, is under the floor of {CCC.text(floor)}."
    elif low <= (least := gate.floor or 0):
        yield (
            f"Its CCC is {CCC.text(score)}, but on {len(candidate.predictions)} clips it may be as "
            f"low as {CCC.text(low)}, and it must be above {CCC.text(least)}."
        )


def check_labels(pairs: Pairs, champion: Provenance, gate: Gate) -> Verdict:
    """Each model wins on its own scale, so a score cannot tell that the scale has changed."""
    if (changed := relabelled(pairs)).empty:
        return Verdict([])
    kept = CCC.of(pairs.assign(predicted=pairs["old_label"]))
    count = (
        f"Of {len(pairs)} shared clips, {len(changed)} have another rating than the champion "
        f"learnt. The new ratings have a CCC of {CCC.text(kept)} with the old."
    )
    if kept < SAME_SCALE:
        return Verdict([f"{count} Its values would not mean what the champion's do."], [], pairs)
    return Verdict([], [f"{count} Both models are judged by the new ratings."])


def compare(pairs: Pairs, gate: Gate, data: str = "") -> Verdict:
    """`data` says how the data has improved, where the recipe is the champion's."""
    ours, theirs = CCC.of(pairs), CCC.of(champion_side(pairs))
    gain, p = _gain(pairs)
    findings = [
        f"On {len(pairs)} shared clips its CCC is {CCC.text(ours)} against {CCC.text(theirs)} "
        f"({CCC.change(gain)})."
    ]
    objections = []
    if data:
        findings.append(f"It is the champion's recipe on {data}, and need only be no worse.")
        if -gain > gate.tolerance and p <= gate.level:
            objections.append(f"It loses over {CCC.text(gate.tolerance)} against the champion.")
    elif gain <= ROUNDING:
        objections.append("It is no better than the champion.")
    elif p > gate.level:
        objections.append(
            f"Its gain may be luck: p = {p:.2g}, and it must be under {gate.level:.2g}."
        )
    else:
        findings.append(f"Its gain holds over speakers, with p = {p:.2g}.")
    genders = pairs[pairs["gender"] != ""].groupby("gender")
    for gender, part in genders:
        gain, p = _gain(part)
        if -gain > gate.gender_margin:
            fall = f"CCC for {gender} speakers falls by {CCC.text(-gain)}"
            if p <= gate.level / len(genders):
                objections.append(f"{fall}, past the margin of {CCC.text(gate.gender_margin)}.")
            else:
                findings.append(f"{fall}, which may be chance and is not held against it.")
    return Verdict(objections, findings, pairs)


def _gain(pairs: Pairs) -> tuple[float, float]:
    """The candidate's CCC less the champion's, and the one-sided p-value in that direction."""
    units, _ = paired_units(pairs)
    if units.nunique() < 2:
        return 0.0, 1.0
    gain, _, _, p = paired_difference(CCC, pairs, units)
    return gain, p / 2
