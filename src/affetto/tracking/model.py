"""A bundle as an MLflow model, logged from code so that nothing is pickled."""

import warnings
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.pyfunc
from mlflow.entities import LoggedModelOutput, Run
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.utils.file_utils import local_file_uri_to_path
from mlflow.utils.uri import is_local_uri

from affetto.files import link_folder, remove
from affetto.tracking.store import Store, uploading

CODE = Path(__file__).with_name("pyfunc.py")
# Sound comes as the bytes of a file, never as a path: a served model must not read its host's disk.
SIGNATURE = ModelSignature(inputs=Schema([ColSpec("binary", "audio")]))


def save_model(folder: Path, model: Model) -> None:
    """Write all of the model but the files of its bundle, which MLflow would copy twice."""
    # It warns of the lack of an example, which would be a recording of someone's voice.
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        (Path(scratch) / "bundle").mkdir()
        mlflow.pyfunc.save_model(
            folder,
            python_model=str(CODE),
            artifacts={"bundle": str(Path(scratch) / "bundle")},
            mlflow_model=model,
            signature=SIGNATURE,
            pip_requirements=[f"affetto=={version('affetto')}"],
        )


def log_bundle(store: Store, run: Run, name: str, bundle: Path) -> None:
    client, run_id = store.client, run.info.run_id
    begun = client.search_logged_models([store.experiment_id], f"source_run_id = '{run_id}'")
    logged = begun[0] if begun else client.create_logged_model(store.experiment_id, name, run_id)
    model = Model(run_id=run_id, model_id=logged.model_id)
    if is_local_uri(logged.artifact_location):
        folder = Path(local_file_uri_to_path(logged.artifact_location))
        remove(folder)
        save_model(folder, model)
        link_folder(bundle, folder / "artifacts/bundle")
    else:
        with TemporaryDirectory() as scratch, uploading():
            save_model(Path(scratch), model)
            client.log_model_artifacts(logged.model_id, scratch)
            client.log_model_artifacts(logged.model_id, str(bundle), "artifacts/bundle")
    client.finalize_logged_model(logged.model_id, "READY")
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
