"""`affetto ui`."""

import os
import sys
from typing import Annotated

import typer

from affetto.commands.sync import sync_workspace
from affetto.errors import UserError
from affetto.workspace import Workspace

HOST = "127.0.0.1"
VIEW = "workflowType=machine_learning&viewStateShareKey=scores"
# These parts are for language models, and one of them downloads a catalogue.
QUIET = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PYTHONWARNINGS": "ignore",
}


def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Bring MLflow up to date, and serve its UI to this machine alone."""
    import socket

    from affetto.tracking.store import opened, tracking_uri

    workspace = Workspace.find()
    if not sync_workspace(workspace):
        raise typer.Exit(1)
    with opened(workspace) as store:
        runs = f"/#/experiments/{store.experiment_id}/runs?{VIEW}"
    uri = tracking_uri(workspace)
    if uri.startswith(("http://", "https://")):
        print(f"The runs are on the MLflow server: {uri.rstrip('/')}{runs}")
        return
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UserError(f"Port {port}: {cause}. Choose another with --port.") from None
    print(f"The runs are at http://{HOST}:{port}{runs} (Ctrl+C stops the UI).", flush=True)
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += ["--backend-store-uri", uri, "--workers", "1", "--no-serve-artifacts"]
    command += ["--default-artifact-root", (workspace.root / "mlruns").as_uri()]
    command += ["--uvicorn-opts", "--log-level warning"]
    os.execve(sys.executable, command, {**os.environ, **QUIET})
