"""`affetto arff`."""

from pathlib import Path
from typing import Annotated

import typer

from affetto.workspace import Workspace


def arff(
    features: Annotated[str, typer.Argument(help="A feature set of params.yaml.")],
    output: Path,
    split: Annotated[str | None, typer.Option(help="Only its clips, with its classes.")] = None,
) -> None:
    """Write a feature set as ARFF, for Weka: a row for each original clip."""
    from affetto.reporting.arff import read_table, write_arff
    from affetto.stages.params import read_params

    workspace = Workspace.find()
    params = read_params(workspace)
    params.entry("features", features)
    if split:
        params.entry("splits", split)
    clips, rows, names = read_table(workspace, features, split)
    write_arff(output, rows, names, clips["label"].tolist())
    print(f"Wrote {len(rows):,} clips by {len(names):,} features to {output}.")
