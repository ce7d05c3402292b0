"""Commands for the champion and for MLflow."""

import os
import sys
from typing import Annotated

import typer

from affetto.errors import UserError
from affetto.pipeline.workspace import Workspace

HOST = "127.0.0.1"
VIEW = "workflowType=machine_learning&viewStateShareKey=scores"
# These parts are for language models, and one of them downloads a catalogue.
QUIET = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PYTHONWARNINGS": "ignore",
}


def promote(
    experiment: str,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Give only the verdict.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Overrule a refusal. The lineage records it.")
    ] = False,
) -> None:
    """Offer an experiment to the gate, which makes it the champion only if it is better."""
    from affetto.pipeline.integrity import check_current
    from affetto.pipeline.params import read_params
    from affetto.pipeline.runner import locked

    workspace = Workspace.find()
    with locked(workspace):
        check_current(workspace, read_params(workspace), experiment)
        promote_candidate(workspace, experiment, by_hand=True, dry_run=dry_run, force=force)


def promote_candidate(
    workspace: Workspace,
    experiment: str,
    *,
    by_hand: bool = False,
    dry_run: bool = False,
    force: bool = False,
) -> None:
    """Only an offer by hand can bring back a champion that was rolled back."""
    from affetto.mlops.promotion import Promotion, update_alias

    made = Promotion.of(workspace, experiment, by_hand=by_hand, force=force)
    version = None if dry_run else made.apply()
    print(made.headline(applied=not dry_run))
    for reason in made.reasons:
        print(f"  {reason}")
    if by_hand and made.verdict and made.verdict.pairs is not None and not made.passed:
        print(f"If you know better, `affetto promote {experiment} --force` overrules the gate.")
    if version:
        print(f"It is version {version} in MLflow's registry.")
    if made.passed and not dry_run:
        update_alias(workspace)


def rollback() -> None:
    """Go back to the champion before this one."""
    from affetto.mlops.champion import read_champion
    from affetto.mlops.promotion import roll_back
    from affetto.pipeline.runner import locked
    from affetto.pipeline.workspace import CHAMPION
    from affetto.reporting.formatting import scored, titled

    workspace = Workspace.find()
    with locked(workspace):
        left, back = roll_back(workspace), read_champion(workspace.bundle(CHAMPION))
    print(
        f"{titled(back.provenance)}, with {scored(back.metrics)}, is the champion "
        f"again, in place of {left.name}. To tell a team, commit models/ and push."
    )


def lineage(
    version: Annotated[int | None, typer.Argument(help="By default, the champion.")] = None,
) -> None:
    """Show the commit, data and parameters that made a registered version."""
    from affetto.mlops.lineage import champion_lineage, version_lineage
    from affetto.pipeline.runner import locked

    workspace = Workspace.find()
    if version is not None:
        print(version_lineage(workspace, version))
        return
    with locked(workspace):  # the champion may have to be checked out
        print(champion_lineage(workspace))


def retrain() -> None:
    """Pull, run the pipeline and ask the gate. On the main branch, also promote and push."""
    from affetto.mlops.ci import Retraining
    from affetto.pipeline.runner import locked

    workspace = Workspace.find()
    with locked(workspace):
        Retraining(workspace).run()


def sync() -> None:
    """Log to MLflow the results that it lacks: pulled, restored, or made while it was down."""
    from affetto.mlops.sync import sync_workspace

    if not sync_workspace(Workspace.find()):
        raise typer.Exit(1)
    print("MLflow is up to date.")


def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Bring MLflow up to date, and serve its UI to this machine alone."""
    import socket

    from affetto.mlops.store import open_store, tracking_uri
    from affetto.mlops.sync import sync_workspace

    workspace = Workspace.find()
    if not sync_workspace(workspace):
        raise typer.Exit(1)
    with open_store(workspace) as store:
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
