"""`affetto papers`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from affetto.workspace import Workspace

RAW = Path("data", "raw")


def papers(
    directory: Annotated[Path, typer.Argument()] = Path("workspaces", "papers"),
    demos: Annotated[Path | None, typer.Option(help="Your wav_DEMoS.zip, or its folder.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Networks at full size: use a GPU.")] = False,
) -> None:
    """Reproduce both papers, with and without their leaks, in a workspace of their own."""
    from affetto.commands.init import make_workspace
    from affetto.commands.pipeline import locked
    from affetto.commands.run import run_pipeline
    from affetto.corpora.demos import HOW_TO_GET

    workspace = Workspace(directory.expanduser().absolute())
    if not workspace.params.exists():
        make_workspace(directory)
    # The workspace that this is run from may have the corpus already.
    if ravdess := os.environ.get("RAVDESS") or _at_hand("ravdess"):
        os.environ["RAVDESS"] = str(Path(ravdess).expanduser().absolute())
    with locked(workspace):
        on_demos = write_papers(workspace, demos, full)
        lacking = "" if on_demos else f"Costantini et al.'s grid is not run on DEMoS. {HOW_TO_GET}"
        print(lacking, flush=True)
        run_pipeline(workspace)
    if not full:
        print("The networks are reduced. `--full` (`make papers FULL=1`) trains them as published.")
    print(lacking)


def write_papers(workspace: Workspace, demos: Path | None, full: bool) -> bool:
    """Write the papers' experiments into params.yaml. True if DEMoS is among the corpora."""
    from affetto.commands.intake import add_corpus
    from affetto.commands.presets import write_presets
    from affetto.stages.params import read_params

    had = "demos" in read_params(workspace).corpora
    if source := demos or (None if had else _at_hand("demos")):
        print(add_corpus(workspace, "demos", source, kind="demos"), flush=True)
    write_presets(workspace, ["badr-full" if full else "badr", "costantini"], "ravdess")
    if had or source:
        write_presets(workspace, ["costantini"], "demos")
    return bool(had or source)


def _at_hand(corpus: str) -> Path | None:
    return RAW / corpus if (RAW / corpus).is_dir() else None
