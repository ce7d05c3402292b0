"""MLflow's model registry: a version for each candidate, and an alias that mirrors the champion."""

import os
from pathlib import Path
from unittest.mock import patch

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from affetto.evaluation.results import Record, Result
from affetto.tracking.champion import CHAMPION, Lineage, read_champion, read_lineage
from affetto.tracking.runs import ensure_run, source_tags
from affetto.tracking.store import Store
from affetto.workspace import Workspace

CORPUS = "corpus."


def model_name(store: Store, record: Record) -> str:
    """A demo must not take the alias of a real model on a shared server."""
    return f"{store.name}-demo" if record.demo else store.name


def register(
    store: Store, result: Result, bundle: Path, lineage: Lineage, verdict: str
) -> ModelVersion:
    client, name = store.client, model_name(store, result.record)
    run = ensure_run(store, result, bundle, source_tags(lineage.commit, lineage.uncommitted))
    assert run.outputs, "only a result with a bundle is registered"
    run_id, model_id = run.info.run_id, run.outputs.model_outputs[0].model_id
    for version in client.search_model_versions(f"name = {name!r} AND run_id = '{run_id}'"):
        return version
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    tags = {CORPUS + corpus: md5 for corpus, md5 in lineage.corpora.items()}
    tags |= {"experiment": result.name, "verdict": verdict}
    description = "\n".join(lineage.reasons)
    # MLflow looks the model up in its default store, the current folder's, and not the client's.
    with patch.dict(os.environ, MLFLOW_TRACKING_URI=client.tracking_uri):
        return client.create_model_version(
            name, f"models:/{model_id}", run_id, tags, description=description, model_id=model_id
        )


def unmirrored(workspace: Workspace) -> Path:
    """There from a change of champion until MLflow has heard of it."""
    return workspace.state / "unmirrored"


def mirror(store: Store, workspace: Workspace) -> ModelVersion | None:
    folder = workspace.bundle(CHAMPION)
    if not (folder / "lineage.json").exists():
        return None
    lineage = read_lineage(folder)
    version = register(store, read_champion(folder), folder, lineage, "promoted")
    holder = store.client.get_registered_model(version.name).aliases.get(CHAMPION)
    # On a shared server, a clone that is behind must not move the alias back.
    if holder is None or store.local or unmirrored(workspace).exists():
        if holder != version.version:
            store.client.set_model_version_tag(version.name, version.version, "verdict", "promoted")
            store.client.update_model_version(
                version.name, version.version, "\n".join(lineage.reasons)
            )
            store.client.set_registered_model_alias(version.name, CHAMPION, version.version)
        unmirrored(workspace).unlink(missing_ok=True)
    return version
