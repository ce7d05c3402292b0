"""The command line. Commands import what they need when they run, so that it starts at once."""

import gc
import os
import sys
from typing import Any

import typer

from affetto.cli import analyse, explore, mlops, predict, service, workspace
from affetto.distribution import needs_libraries
from affetto.errors import UserError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def affetto() -> None:
    """Speech emotion recognition as a reproducible pipeline."""


COMMANDS: list[Any] = [
    *(predict.predict, predict.serve, *service.COMMANDS),
    *(workspace.init, workspace.add, workspace.run, workspace.demo, workspace.papers),
    *(workspace.general, workspace.arff, *analyse.COMMANDS, *explore.COMMANDS),
    *(mlops.promote, mlops.rollback, mlops.lineage, mlops.retrain),
    *(workspace.clean, workspace.upgrade, mlops.sync, mlops.ui),
]
for command in COMMANDS:
    app.command()(command)
app.command(hidden=True)(workspace.stage)


def main() -> None:
    os.environ.update(
        DVC_NO_ANALYTICS="1", HF_HUB_DISABLE_TELEMETRY="1", MLFLOW_DISABLE_TELEMETRY="true"
    )
    try:
        with needs_libraries(f"`{' '.join(['affetto', *sys.argv[1:2]])}`"):
            app()
    except (UserError, OSError) as error:
        print(f"affetto: {error}", file=sys.stderr)
        sys.exit(1)
    except SystemExit as end:
        if not end.code:  # a failure leaves cycles, whose resamplers soxr would report
            gc.freeze()  # else Python sifts all that the libraries made, once more, as it ends
        raise
