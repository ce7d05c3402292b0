"""The report's answers, in words."""

import json
from collections.abc import Sequence

from affetto.errors import some
from affetto.evaluation.comparison import LEVEL, compare
from affetto.evaluation.metrics import confusion, uar_by
from affetto.evaluation.results import Result
from affetto.reporting.formatting import interval, marked, percent, points, tested_on

CHAMPION_SCRIPT = "report.js"
FEWEST_CLIPS = 10  # with fewer, the weakest speaker is only the unluckiest


def leader(group: Sequence[Result]) -> str:
    """Of results on the same clips, the best first: which leads, and whether that may be luck."""
    best, *rivals = group
    name = marked(best)
    score = f"a UAR of {percent(best.metrics['uar'])}% ({interval(best.metrics)})"
    if not rivals:
        return f"{name} has {score}, where chance is {percent(1 / len(best.provenance.classes))}%."
    closest, *others = (compare(best, rival) for rival in rivals)
    second = marked(closest.b)
    if closest.difference is None:
        return f"{name} leads with {score}, but no paired test applies. {closest.reasons[0]}"
    assert closest.low is not None and closest.high is not None and closest.p_value is not None
    if not (gap := round(100 * closest.difference, 1)):
        opening = f"{name} ties with {second}, at {score}."
    else:
        chance = "p < 0.001" if closest.p_value < 0.001 else f"p = {closest.p_value:.2g}"
        opening = (
            f"{name} leads with {score}, {gap} points ahead of {second}. That "
            f"{'is unlikely to' if closest.p_value < LEVEL else 'may'} be luck: paired over "
            f"{closest.units:,} {closest.unit}, the gap lies between {points(closest.low)} and "
            f"{points(closest.high)} points ({chance})."
        )
    close = [found.b.name for found in others if (found.p_value or 0) >= LEVEL]
    rest = [f"Its lead over {some(close, 4)} may be luck."] if close else []
    return " ".join([opening, *closest.notes, *rest])


def speaker_scores(result: Result) -> list[tuple[str, float]]:
    """Each speaker's UAR, the best first."""
    return sorted(uar_by(result.predictions, "speaker").items(), key=lambda pair: -pair[1])


def weakest_speaker(result: Result) -> str:
    clips = result.predictions["speaker"].value_counts()
    scores = speaker_scores(result)
    if not scores:
        return "Its clips name no speakers."
    judged = [(name, uar) for name, uar in scores if clips[name] >= FEWEST_CLIPS]
    if len(judged) < 2:
        return f"Too few speakers have {FEWEST_CLIPS} clips or more to name the weakest."
    name, lowest = judged[-1]
    ties = sum(percent(uar) == percent(lowest) for _, uar in judged) - 1
    if ties == len(judged) - 1:
        return f"No speaker is weaker than another: each has a UAR of {percent(lowest)}%."
    among = f" of those with {FEWEST_CLIPS} clips or more" * (len(judged) < len(scores))
    tied = f" ({ties:,} more {'is' if ties == 1 else 'are'} as weak)" if ties else ""
    return (
        f"The weakest speaker{among} is {name}, with a UAR of {percent(lowest)}% on "
        f"{clips[name]:,} clips{tied}. The best has {percent(judged[0][1])}%."
    )


def commonest_confusion(result: Result) -> str:
    counts = confusion(result.predictions, result.provenance.classes)
    cells = counts.stack()
    mistakes = cells[[true != predicted for true, predicted in cells.index]]
    if not mistakes.any():
        return "It confuses nothing: every tested clip is right."
    (true, predicted), most = mistakes.idxmax(), mistakes.max()
    ties, total = (mistakes == most).sum() - 1, counts.loc[true].sum()
    tied = f" {ties} more {'is' if ties == 1 else 'are'} as common." if ties else ""
    return (
        f"The commonest confusion is {true} taken for {predicted}, in {most:,} of its "
        f"{total:,} clips ({percent(most / total)}%).{tied}"
    )


def champion_script(result: Result, forced: bool = False) -> str:
    """What the report says of a champion. It lies in the champion's folder, and moves with it.

    The report is a stage's output and promotion is no stage, so the report cannot hold this itself.
    """
    text = (
        f"The champion in models/champion is {marked(result)}, with a UAR of "
        f"{percent(result.metrics['uar'])}% ({interval(result.metrics)}) on "
        f"{tested_on(result)}.{' It was promoted against the gate.' * forced}"
    )
    return f"showChampion({json.dumps({'key': result.provenance.key, 'text': text})});\n"
