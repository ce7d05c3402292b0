"""`affetto add`: bring a corpus into the workspace."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from affetto.errors import UserError
from affetto.workspace import Workspace

Text = str | None


def add(
    name: Annotated[str, Argument(help="What params.yaml is to call the corpus.")],
    path: Annotated[
        Path,
        Argument(help="A table, a folder per emotion, or RAVDESS or DEMoS; or a zip of one."),
    ],
    kind: Annotated[
        Text, Option(help="table, folders, ravdess or demos. Usually detected.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="FIELD=HEADING", help="A table's own heading, such as speaker=Caller."),
    ] = None,
    sheet: Annotated[Text, Option(help="The sheet of a workbook.")] = None,
    encoding: Annotated[Text, Option(help="Of a table that is not UTF-8, such as cp1252.")] = None,
    speaker_pattern: Annotated[
        Text, Option(help="Finds the speaker in a file's name: '{speaker}_*', or a regex group.")
    ] = None,
    song: Annotated[bool, Option("--song", help="RAVDESS: song as well as speech.")] = False,
    all_clips: Annotated[bool, Option("--all", help="DEMoS: not only the prototypical.")] = False,
    neutral: Annotated[bool, Option("--neutral", help="DEMoS: the neutral clips too.")] = False,
    credit: Annotated[Text, Option(help="Who made the corpus, for model cards.")] = None,
    licence: Annotated[Text, Option(help="Its licence, for model cards.")] = None,
    acted: Annotated[bool | None, Option("--acted/--not-acted", help="For model cards.")] = None,
) -> None:
    """Check a corpus, copy it into the workspace and version it. The same name updates it."""
    from affetto.commands.intake import add_corpus

    if unpaired := [pair for pair in column or [] if "=" not in pair]:
        raise UserError(f"--column {unpaired[0]}: write it as FIELD=HEADING, such as file=Path.")
    given: dict[str, Any] = {
        "kind": kind,
        "columns": dict(pair.split("=", 1) for pair in column) if column else None,
        "sheet": sheet,
        "encoding": encoding,
        "speaker_pattern": speaker_pattern,
        "channels": ["speech", "song"] if song else None,
        "clips": "all" if all_clips else None,
        "neutral": neutral or None,
        "credit": credit,
        "licence": licence,
        "acted": acted,
    }
    settings = {key: value for key, value in given.items() if value is not None}
    typer.echo(add_corpus(Workspace.find(), name, path, **settings))
    typer.echo(f"Train on it with `affetto run{'' if name == 'ravdess' else f' --corpus {name}'}`.")
