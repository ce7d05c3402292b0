"""`affetto sync`."""

import typer

from affetto.workspace import Workspace


def sync() -> None:
    """Log to MLflow the results that it lacks: pulled, restored, or made while it was down."""
    if not sync_workspace(Workspace.find()):
        raise typer.Exit(1)
    print("MLflow is up to date.")


def sync_workspace(workspace: Workspace) -> bool:
    from affetto.stages.params import read_params
    from affetto.tracking import sync

    params = read_params(workspace)
    return sync.sync(workspace, params.experiments, params.evaluations)
