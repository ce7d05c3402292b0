"""The command that every stage of `dvc.yaml` runs."""

import gc
from importlib import import_module
from typing import Annotated

import typer

from affetto.workspace import Workspace


def stage(name: str, entry: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Run one stage of the pipeline, for one entry of params.yaml."""
    from affetto.stages.running import running

    # Importing torch and MLflow makes a million objects, which the collector would sift many times.
    gc.set_threshold(100_000)
    workspace = Workspace.find()
    with running(workspace):
        import_module(f"affetto.stages.{name}").run(workspace, *entry or [])
    gc.freeze()
