"""How scores and experiments are written, wherever they show."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from affetto.data.manifest import Origin
from affetto.evaluation.measures import UAR, measure_of
from affetto.evaluation.protocols import HEARD_BEFORE
from affetto.evaluation.results import Provenance, Result

SCORED = {
    "new": "by new speakers, scored by the bundle's model",
    "unnamed": "by unnamed speakers, whom it may know, scored by the bundle's model",
    "known": "by speakers that it trained on, each scored by a fold that never heard them",
    "copy": "of its own corpus, or near copies, each scored by the fold that tested it",
}
PROTOCOLS = {
    HEARD_BEFORE: "speakers that the built-in model was trained on",
    "speakers": "unseen speakers",
    "corpora": "each corpus left out in turn",
}
LEFT_OUT = {
    "copy": "that it trained on, or near copies",
    "known": "by speakers whom every fold may have heard",
}


def percent(share: float | None) -> str:
    return UAR.text(share)


def points(change: float) -> str:
    return UAR.change(change)


def score(metrics: Mapping[str, Any], end: str = "") -> str:
    """The leading score, or the `_low` or `_high` end of its interval: `72.1`, or `0.871`."""
    measure = measure_of(metrics)
    return measure.text(metrics.get(measure.name + end))


def scored(metrics: Mapping[str, Any]) -> str:
    """Such as `UAR 72.1`."""
    return f"{measure_of(metrics).title} {score(metrics)}"


def scored_in_words(metrics: Mapping[str, Any]) -> str:
    """Such as `a UAR of 72.1% (68.0 to 76.3)`."""
    measure = measure_of(metrics)
    return f"a {measure.title} of {score(metrics)}{measure.unit} ({interval(metrics)})"


def interval(metrics: Mapping[str, Any]) -> str:
    return f"{score(metrics, '_low')} to {score(metrics, '_high')}"


def raters(metrics: Mapping[str, Any]) -> str:
    """A sentence on the raters' agreement beside the model's, or none."""
    if not (found := metrics.get("raters")):
        return ""
    measure = measure_of(metrics)
    ours, theirs = (measure.text(found[who]) + measure.unit for who in ("model", "agreement"))
    alpha = f"Krippendorff's alpha among the raters is {found['alpha']:.2f}."
    if measure is UAR:
        return (
            f"Two raters agree on {theirs} of the clips, and the model agrees with a rater on "
            f"{ours}. {alpha}"
        )
    return (
        f"Against the mean of the other raters, a rater has a CCC of {theirs}, and the model "
        f"{ours}. {alpha}"
    )


def titled(provenance: Provenance, trial: str = "") -> str:
    """An experiment's name, with whatever must be said beside its figures."""
    name = f"{provenance.experiment} {trial}".strip()
    return f"{name} ({'; '.join(provenance.caveats)})" if provenance.caveats else name


def corpora(provenance: Provenance) -> str:
    return " + ".join(origin.name for origin in provenance.origins)


def speech(origin: Origin) -> str:
    kinds = {True: "acted", False: "not acted", None: "not stated"}
    return "generated" if origin.demo else kinds[origin.acted]


def ranked(results: Iterable[Result]) -> list[Result]:
    """The best first, but no score on known speakers, or on some folds, above a full one."""
    return sorted(
        results,
        key=lambda result: (
            result.provenance.leaky,
            not result.provenance.unseen_speakers,
            bool(result.provenance.tested_folds),
            corpora(result.provenance),
            result.provenance.task.target,
            -result.metrics[measure_of(result.metrics).name],
            result.name,
        ),
    )


def comparable(results: Iterable[Result]) -> list[list[Result]]:
    """Experiments are ranked only against those tested on the same clips, under one protocol."""
    groups = defaultdict(list)
    for result in ranked(results):
        provenance, tested = result.provenance, result.predictions[["audio", "label"]]
        clips = frozenset(tested.itertuples(index=False))
        setup = corpora(provenance), terms(result), provenance.full_protocol
        groups[*setup, clips, *provenance.classes].append(result)
    return list(groups.values())


def terms(result: Result) -> str:
    """What an experiment was tested on, beside its corpus."""
    provenance = result.provenance
    gender = provenance.split.gender
    parts = [
        provenance.task.target or f"{len(provenance.classes)} classes",
        gender and f"{gender} speakers",
        PROTOCOLS.get(provenance.protocol, f"protocol {provenance.protocol}"),
        f"only {provenance.tested_folds} of the folds" if provenance.tested_folds else "",
        f"{len(result.predictions):,} clips",
    ]
    return ", ".join(filter(None, parts))


def tested_on(result: Result) -> str:
    """Its corpora, with any filter that chose the tested clips."""
    split = result.provenance.split
    chosen = _in_words(split.where | split.test_on)
    return f"{corpora(result.provenance)}{f' ({chosen})' * bool(chosen)}"


def marks(result: Result) -> list[str]:
    """Its caveats, after what sets its training apart from that of others on the same clips."""
    split = result.provenance.split
    dev = {"test": "tested on the dev part", "unused": "not trained on the dev part"}.get(split.dev)
    trained = split.train_on and f"trained on {_in_words(split.train_on)}"
    return [*(mark for mark in (trained, dev) if mark), *result.provenance.caveats]


def marked(result: Result) -> str:
    return f"{result.name} ({'; '.join(own)})" if (own := marks(result)) else result.name


def _in_words(values: Mapping[str, list[Any]]) -> str:
    return ", ".join(f"{column} {' or '.join(map(str, own))}" for column, own in values.items())


def is_outside(evaluation: Mapping[str, Any], provenance: Provenance) -> bool:
    """Whether an evaluation is of another corpus than the experiment's, at least by name."""
    own = {origin.name for origin in provenance.origins}
    return not (evaluation["held_out"] and own >= set(evaluation["tested_on"]))


def standing(evaluation: Mapping[str, Any]) -> str:
    """Why an evaluation's score is not one on other voices. It is empty if it is."""
    if "scored" not in evaluation:
        return "an earlier release's figure"
    if not evaluation["held_out"]:
        return ""
    return "its own speakers" if "known" in evaluation["scored"] else "its own recordings"


def chance(evaluation: Mapping[str, Any]) -> str:
    return percent(1 / len(evaluation.get("answers", evaluation["emotions"])))


def accounting(evaluation: Mapping[str, Any]) -> Iterator[str]:
    """Sentences on which clips an evaluation scored, by which models, and which it left out."""
    if "scored" not in evaluation:
        yield (
            "An earlier release measured this. It did not look for near copies of training clips, "
            "and let the model answer only with the tested emotions. `affetto run` renews it."
        )
        return
    tested = [(evaluation["scored"].get(kind), how) for kind, how in SCORED.items()]
    left = [(evaluation["left_out"].get(kind), why) for kind, why in LEFT_OUT.items()]
    outside = "with no rating, or filtered out" if "target" in evaluation else ""
    left.append((evaluation["outside_task"], outside or "of another emotion or gender"))
    for title, counts in (("Tested", tested), ("Left out", left)):
        if parts := [f"{n:,} clip{'s' * (n != 1)} {which}" for n, which in counts if n]:
            yield f"{title}: {'; '.join(parts)}."
    if not evaluation["clips"]:
        yield "No clip is left, so there is no score."
    if "known" in evaluation["scored"] | evaluation["left_out"]:
        yield (
            "A speaker is known by name or by a recording. If only the names agree, give the "
            "corpus its own `voices`, with `affetto add --voices NAME` or in `params.yaml`."
        )


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings or scores, under dotted names."""
    flat = {}
    for name, value in values.items():
        if isinstance(value, Mapping):
            flat.update(flatten(value, f"{prefix}{name}."))
        elif value is not None:
            flat[f"{prefix}{name}"] = value
    return flat
