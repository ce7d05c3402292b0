"""The report's answers, in words."""

import json
from collections.abc import Sequence

from affetto.errors import some
from affetto.evaluation.comparison import LEVEL, compare
from affetto.evaluation.metrics import confusion
from affetto.evaluation.results import Result
from affetto.reporting.formatting import marked, percent, scored_in_words, tested_on

CHAMPION_SCRIPT = "report.js"
FEWEST_CLIPS = 10  # with fewer, the weakest speaker is only the unluckiest


def leader(group: Sequence[Result]) -> str:
    """Of results on the same clips, the best first: which leads, and whether that may be luck."""
    best, *rivals = group
    name = marked(best)
    score, task = scored_in_words(best.metrics), best.provenance.task
    measure = task.measure
    if not rivals:
        chance = f"{percent(1 / len(task.classes))}%" if task.classes else "0"
        return f"{name} has {score}, where chance is {chance}."
    closest, *others = (compare(best, rival) for rival in rivals)
    second = marked(closest.b)
    if closest.difference is None:
        return f"{name} leads with {score}, but no paired test applies. {closest.reasons[0]}"
    assert closest.low is not None and closest.high is not None and closest.p_value is not None
    if not float(gap := measure.text(closest.difference)):
        opening = f"{name} ties with {second}, at {score}."
    else:
        chance = "p < 0.001" if closest.p_value < 0.001 else f"p = {closest.p_value:.2g}"
        opening = (
            f"{name} leads with {score}, {gap}{measure.change_unit} ahead of {second}. That "
            f"{'is unlikely to' if closest.p_value < LEVEL else 'may'} be luck: paired over "
            f"{closest.units:,} {closest.unit}, the gap lies between "
            f"{measure.change(closest.low)} and {measure.change(closest.high)}"
            f"{measure.change_unit} ({chance})."
        )
    close = [found.b.name for found in others if (found.p_value or 0) >= LEVEL]
    rest = [f"Its lead over {some(close, 4)} may be luck."] if close else []
    return " ".join([opening, *closest.notes, *rest])


def speaker_scores(result: Result) -> list[tuple[str, float]]:
    """Each speaker's score, the best first."""
    scores = result.provenance.task.score_by(result.predictions, "speaker")
    return sorted(scores.items(), key=lambda pair: -pair[1])


def weakest_speaker(result: Result) -> str:
    clips = result.predictions["speaker"].value_counts()
    scores, measure = speaker_scores(result), result.provenance.task.measure
    text, title, unit = measure.text, measure.title, measure.unit
    if not scores:
        return "Its clips name no speakers."
    judged = [(name, score) for name, score in scores if clips[name] >= FEWEST_CLIPS]
    if len(judged) < 2:
        return f"Too few speakers have {FEWEST_CLIPS} clips or more to name the weakest."
    name, lowest = judged[-1]
    ties = sum(text(score) == text(lowest) for _, score in judged) - 1
    if ties == len(judged) - 1:
        return f"No speaker is weaker than another: each has a {title} of {text(lowest)}{unit}."
    among = f" of those with {FEWEST_CLIPS} clips or more" * (len(judged) < len(scores))
    tied = f" ({ties:,} more {'is' if ties == 1 else 'are'} as weak)" if ties else ""
    return (
        f"The weakest speaker{among} is {name}, with a {title} of {text(lowest)}{unit} on "
        f"{clips[name]:,} clips{tied}. The best has {text(judged[0][1])}{unit}."
    )


def errors(result: Result) -> str:
    return commonest_confusion(result) if result.provenance.classes else usual_error(result)


def usual_error(result: Result) -> str:
    ratings, metrics = result.predictions["label"], result.metrics
    return (
        f"Its values are off by {metrics['mae']:.2g} on average, where the ratings run from "
        f"{ratings.min():.3g} to {ratings.max():.3g}."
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
        f"The champion in models/champion is {marked(result)}, with "
        f"{scored_in_words(result.metrics)} on "
        f"{tested_on(result)}.{' It was promoted against the gate.' * forced}"
    )
    return f"showChampion({json.dumps({'key': result.provenance.key, 'text': text})});\n"
