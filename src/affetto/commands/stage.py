"""The command that every stage of `dvc.yaml` runs."""

from importlib import import_module
from typing import Annotated

import typer

from affetto.workspace import Workspace


def stage(name: str, entry: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Run one stage of the pipeline, for one entry of params.yaml."""
    import_module(f"affetto.stages.{name}").run(Workspace.find(), *entry or [])
