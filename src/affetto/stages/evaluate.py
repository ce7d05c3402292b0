"""An experiment's scores under noise and channels, on another corpus, or adapted to speakers."""

from pathlib import Path

from affetto.augment.conditions import CONDITIONS
from affetto.config import parse, parse_kind
from affetto.corpora.manifest import Manifest, read_manifest, read_origins
from affetto.errors import UserError
from affetto.evaluation.fitted import Fitted
from affetto.evaluation.metrics import summarise
from affetto.evaluation.outside import Evaluation, Trial
from affetto.evaluation.results import Record, read_result
from affetto.evaluation.strangers import FINAL, in_task, unheard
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
    wanted = in_task(read_manifest(folder), result, settings.emotions)
    rows = unheard(wanted, read_origins(folder), result)
    if len(rows) < len(wanted):
        print(f"{len(wanted) - len(rows):,} clips are left out: every model may have heard them.")
    trial = _trial(rows, result.record, workspace.fits(result.name))
    features = parse_features(result.record.parameters["features"], where)
    features.check_files(result.record.data.get("encoder", ""))

    shards = featurise(workspace, folder, rows, features)
    tables = {"clean": trial.predict(shards)}
    for name in settings.conditions:
        tables[name] = trial.predict(featurise(workspace, folder, rows, features, CONDITIONS[name]))
    clean = tables["clean"]["predicted"]
    found = {
        "experiment": result.name,
        "tested_on": [origin.name for origin in read_origins(folder)],
        "clips": len(rows),
        "emotions": trial.answers,
        "held_out": FINAL not in trial.models,
        "conditions": {
            name: summarise(table) | {"same_label": float((table["predicted"] == clean).mean())}
            for name, table in tables.items()
        },
    }
    if settings.adapt_on and (adapted := trial.adaptation(shards, settings.adapt_on)):
        found["adaptation"] = adapted
    write_json(workspace.evaluation(key), found)


def _trial(rows: Manifest, record: Record, fits: Path) -> Trial:
    model = parse_kind(KINDS, record.parameters["model"], record.experiment)
    files = {n: fits / f"{f'fold{n}' if n else 'all'}.safetensors" for n in set(rows["fold"])}
    if not all(file.exists() for file in files.values()):
        raise UserError(f"{record.experiment} saves no model to try on another corpus.")
    models = {fold: Fitted.load(model, file) for fold, file in files.items()}
    present = [name for name in record.classes if name in set(rows["label"])]
    # Clips of one class would always be right if that were the only answer.
    return Trial(rows, models, record.classes, present if len(present) > 1 else record.classes)
