"""`affetto serve`."""

from typing import Annotated

import typer

from affetto.commands.predict import Model


def serve(
    model: Model = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(envvar="AFFETTO_TOKEN", help="Ask callers for this bearer token."),
    ] = None,
    max_megabytes: Annotated[int, typer.Option(min=1, help="The largest request.")] = 100,
    max_seconds: Annotated[int, typer.Option(min=1, help="The longest recording.")] = 900,
    max_requests: Annotated[int, typer.Option(min=1, help="The most in flight at once.")] = 16,
) -> None:
    """Serve predictions over HTTP, with a page for the browser."""
    from affetto.serving.guard import Limits
    from affetto.serving.server import run

    run(model, host, port, token, Limits(max_megabytes, max_seconds, max_requests))
