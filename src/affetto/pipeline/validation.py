"""Finding the faults of params.yaml before any stage has run, or removed its old outputs."""

from collections.abc import Iterable

from affetto.config import suggest
from affetto.errors import UserError
from affetto.evaluation.tasks import task_of
from affetto.pipeline.params import Params

RESERVED = {"champion", "previous"}  # folders of `models/`


def check_params(params: Params) -> None:
    for section in (params.downloads, params.corpora):
        list(section.items())
    _check_names(params)
    for name, experiment in params.experiments.items():
        where = f"params.yaml, experiments.{name}"
        if name in RESERVED:
            raise UserError(f'{where}: "{name}" is kept for the gate. Choose another name.')
        task_of(params.splits[experiment.split]).check(experiment.model, where)
        split = _source(params, params.splits[experiment.split].clips)
        if (features := _source(params, params.features[experiment.features].clips)) != split:
            raise UserError(
                f"{where}: its split is of {split}, and its features are of {features}. "
                "Give both the same `clips`."
            )
    for name, evaluation in params.evaluations.items():
        experiment = params.experiments[evaluation.experiment]
        adaptable = experiment.model.adaptable and not params.splits[experiment.split].target
        for key in ("adapt_on", "neutral_on"):
            if getattr(evaluation, key) and not adaptable:
                raise UserError(
                    f"params.yaml, evaluations.{name}.{key}: only a head or a probe can adapt, "
                    "and only to tell classes apart."
                )


def _check_names(params: Params) -> None:
    clips = [*params.corpora, *params.pools, *params.augmentations]
    for section in (params.splits, params.augmentations, params.features, params.evaluations):
        for name in section:
            _check_name(f"{section.name}.{name}.clips", section[name].clips, clips)
    for name, experiment in params.experiments.items():
        _check_name(f"experiments.{name}.features", experiment.features, params.features)
        _check_name(f"experiments.{name}.split", experiment.split, params.splits)
    for name, evaluation in params.evaluations.items():
        _check_name(f"evaluations.{name}.experiment", evaluation.experiment, params.experiments)
    for name, pool in params.pools.items():
        for corpus in pool.corpora:
            _check_name(f"pools.{name}.corpora", corpus, params.corpora)


def _check_name(where: str, name: str, known: Iterable[str]) -> None:
    if name not in known:
        raise UserError(
            f"params.yaml, {where}: it must be one of "
            f"{', '.join(known) or 'none yet'}.{suggest(name, known)}"
        )


def _source(params: Params, clips: str) -> str:
    return params.augmentations[clips].clips if clips in params.augmentations else clips
