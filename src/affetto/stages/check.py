"""Finding the faults of params.yaml before any stage has run, or removed its old outputs."""

from typing import Any

from affetto import corpora, models
from affetto.augment.copies import Augmentation
from affetto.config import Settings, parse, parse_kind, suggest
from affetto.corpora.fetch import Download
from affetto.corpora.pool import Pool
from affetto.errors import UserError
from affetto.evaluation.loop import Experiment
from affetto.evaluation.outside import Evaluation
from affetto.evaluation.splits import SplitSettings
from affetto.features.base import parse_features
from affetto.models.base import Compute
from affetto.stages.params import Params
from affetto.tracking.gate import Gate

PLAIN: dict[str, type[Settings]] = {
    "downloads": Download,
    "pools": Pool,
    "splits": SplitSettings,
    "augmentations": Augmentation,
    "experiments": Experiment,
    "evaluations": Evaluation,
}
RESERVED = {"champion", "previous"}  # folders of `models/`


def check_params(params: Params) -> None:
    parse(Compute, params.compute, "params.yaml, compute")
    parse(Gate, params.gate, "params.yaml, gate")
    for name in params.corpora:
        parse_kind(corpora.KINDS, *params.entry("corpora", name))
    for name in params.features:
        parse_features(*params.entry("features", name))
    for section, settings in PLAIN.items():
        for name in getattr(params, section):
            parse(settings, *params.entry(section, name))
    for name in params.experiments:
        entry, where = params.entry("experiments", name)
        parse_kind(models.KINDS, entry["model"], f"{where}.model")
        if name in RESERVED:
            raise UserError(f'{where}: "{name}" is kept for the gate. Choose another name.')
    _check_names(params)
    _check_clips(params)
    for name, entry in params.evaluations.items():
        if (
            entry.get("adapt_on")
            and params.experiments[entry["experiment"]]["model"]["kind"] != "head"
        ):
            raise UserError(f"params.yaml, evaluations.{name}.adapt_on: only a head can adapt.")


def _check_names(params: Params) -> None:
    clips = params.corpora | params.pools | params.augmentations
    for section, key, known in [
        ("splits", "clips", clips),
        ("augmentations", "clips", clips),
        ("features", "clips", clips),
        ("experiments", "features", params.features),
        ("experiments", "split", params.splits),
        ("evaluations", "clips", clips),
        ("evaluations", "experiment", params.experiments),
    ]:
        for name, entry in getattr(params, section).items():
            _check_name(f"{section}.{name}.{key}", entry.get(key), known)
    for name, pool in params.pools.items():
        for corpus in pool["corpora"]:
            _check_name(f"pools.{name}.corpora", corpus, params.corpora)


def _check_name(where: str, name: object, known: dict[str, Any]) -> None:
    if str(name) not in known:
        raise UserError(
            f"params.yaml, {where}: it must be one of "
            f"{', '.join(known) or 'none yet'}.{suggest(str(name), known)}"
        )


def _check_clips(params: Params) -> None:
    def source(entry: dict[str, Any]) -> str:
        return str(params.augmentations.get(str(entry["clips"]), entry)["clips"])

    for name, entry in params.experiments.items():
        split = source(params.splits[str(entry["split"])])
        if (features := source(params.features[str(entry["features"])])) != split:
            raise UserError(
                f"params.yaml, experiments.{name}: its split is of {split}, and its features are "
                f"of {features}. Give both the same `clips`."
            )
