"""An experiment's scores under noise and channels, on another corpus, or adapted to speakers."""

from pathlib import Path

from affetto.augment.conditions import CONDITIONS
from affetto.config import parse, parse_kind
from affetto.corpora.manifest import Manifest, read_manifest, read_origins
from affetto.errors import UserError
from affetto.evaluation.fitted import Fitted
from affetto.evaluation.metrics import summarise
from affetto.evaluation.outside import Evaluation, Trial
from affetto.evaluation.results import Result, read_result
from affetto.evaluation.splits import SplitSettings
from affetto.evaluation.splits.task import labelled
from affetto.features.base import parse_features
from affetto.features.extraction import featurise
from affetto.files import write_json
from affetto.models import KINDS
from affetto.stages.params import read_params
from affetto.workspace import Workspace


def run(workspace: Workspace, key: str) -> None:
    entry, where = read_params(workspace).entry("evaluations", key)
    settings = parse(Evaluation, entry, where)
    result, folder = read_result(workspace, settings.experiment), workspace.clips(settings.clips)
    trial = _trial(settings, result, read_manifest(folder), workspace.fits(result.name), where)
    features = parse_features(result.record.parameters["features"], where)

    shards = featurise(workspace, folder, trial.rows, features)
    tables = {"clean": trial.predict(shards)}
    for name in settings.conditions:
        tables[name] = trial.predict(
            featurise(workspace, folder, trial.rows, features, CONDITIONS[name])
        )
    clean = tables["clean"]["predicted"]
    found = {
        "experiment": result.name,
        "trained_on": [origin.name for origin in result.record.origins],
        "tested_on": [origin.name for origin in read_origins(folder)],
        "emotions": trial.answers,
        "held_out": 0 not in trial.models,
        "conditions": {
            name: summarise(table) | {"same_label": float((table["predicted"] == clean).mean())}
            for name, table in tables.items()
        },
    }
    if settings.adapt_on:
        found["adaptation"] = trial.adaptation(shards, settings.adapt_on)
    write_json(workspace.evaluation(key), found)


def _trial(
    settings: Evaluation, result: Result, manifest: Manifest, fits: Path, where: str
) -> Trial:
    """A clip that the experiment knows goes to the fold that tested it, and others to fold 0."""
    record = result.record
    task = SplitSettings(**record.parameters["split"] | {"emotions": None})
    rows = labelled(manifest[manifest["source"] == manifest["clip"]], task)
    wanted = set(rows["label"]) & set(settings.emotions or record.classes)
    answers = [name for name in record.classes if name in wanted]
    if len(answers) < 2:
        raise UserError(
            f"{where}: {result.name} and {settings.clips} share fewer than two emotions."
        )
    rows = rows[rows["label"].isin(answers)]
    tested = result.predictions.drop_duplicates("audio").set_index("audio")["fold"]
    fold = rows["audio"].map(tested)
    if fold.notna().any() or set(rows["corpus"]) & {origin.name for origin in record.origins}:
        # The corpus is the experiment's own, so the model fitted on everything may have heard it.
        rows = rows.assign(fold=fold).dropna(subset="fold").astype({"fold": int})
        if rows.empty:
            raise UserError(f"{where}: {result.name} tested none of these clips in its folds.")
    elif (fits / "all.safetensors").exists():
        rows = rows.assign(fold=0)
    else:
        raise UserError(f"{where}: {result.name} saves no model to try on another corpus.")
    model = parse_kind(KINDS, record.parameters["model"], where)
    files = {
        n: fits / (f"fold{n}.safetensors" if n else "all.safetensors") for n in set(rows["fold"])
    }
    return Trial(
        rows, {n: Fitted.load(model, file) for n, file in files.items()}, record.classes, answers
    )
