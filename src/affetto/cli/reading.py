"""The options that say how to read a corpus, for every command that reads one."""

import inspect
import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from affetto.errors import UserError

Text = str | None
CorpusPath = Annotated[
    Path, Argument(help="A table, a file of labelled times, a corpus's folder, or an archive.")
]


def reads_corpus(command: Callable[..., None]) -> Callable[..., None]:
    """Put the options of `reader_settings` in the place of a command's parameter `reading`."""
    options = inspect.signature(reader_settings).parameters

    @wraps(command)
    def with_options(**given: Any) -> None:
        reading = reader_settings(**{name: given.pop(name) for name in options})
        command(reading=reading, **given)

    own = inspect.signature(command).parameters
    merged = [*(own[name] for name in own if name != "reading"), *options.values()]
    with_options.__signature__ = inspect.Signature(merged)  # type: ignore[attr-defined]
    with_options.__annotations__ = {parameter.name: parameter.annotation for parameter in merged}
    return with_options


def reader_settings(
    kind: Annotated[
        Text, Option(help="Such as table, folders, kaldi or praat. Usually detected.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="FIELD=HEADING",
            help="A table's own heading, such as speaker=Caller or file='{A}_{B}.wav'.",
        ),
    ] = None,
    pattern: Annotated[
        Text, Option(help="Fields from each file's path, such as '{speaker}_*_{emotion}_*'.")
    ] = None,
    renames: Annotated[
        list[str] | None,
        Option("--map", metavar="OLD=NEW", help="Rename or merge labels. OLD= leaves clips out."),
    ] = None,
    table: Annotated[Text, Option(help="Which table of a folder or a database.")] = None,
    audio: Annotated[
        Path | None, Option(help="The recordings' folder, if it is elsewhere.")
    ] = None,
    tier: Annotated[Text, Option(help="ELAN, Praat: the tier that holds the emotions.")] = None,
    first_channel: Annotated[
        int | None, Option(min=0, max=1, help="The left channel's number in a `channel` column.")
    ] = None,
    any_labels: Annotated[
        bool, Option("--any-labels", help="Take classes that look like speakers or ratings.")
    ] = False,
    voices: Annotated[
        Text,
        Option(help="Whose voices it holds. The same ids under another name are other people."),
    ] = None,
    sheet: Annotated[Text, Option(help="The sheet of a workbook.")] = None,
    encoding: Annotated[Text, Option(help="Of a table that is not UTF-8, such as cp1252.")] = None,
    speaker_pattern: Annotated[
        Text, Option(help="Finds the speaker in a file's name: '{speaker}_*', or a regex group.")
    ] = None,
    song: Annotated[bool, Option("--song", help="RAVDESS: song as well as speech.")] = False,
    all_clips: Annotated[bool, Option("--all", help="DEMoS: not only the prototypical.")] = False,
    neutral: Annotated[bool, Option("--neutral", help="DEMoS: the neutral clips too.")] = False,
) -> dict[str, Any]:
    """As `Dataset.read` takes them."""
    for option, pairs, form in (
        ("--column", column, "FIELD=HEADING, such as file=Path"),
        ("--map", renames, "OLD=NEW, such as ANG=anger, or as OLD= to leave those clips out"),
    ):
        if unpaired := [pair for pair in pairs or [] if "=" not in pair]:
            raise UserError(f"{option} {unpaired[0]}: write it as {form}.")
    if joined := [pair for pair in renames or [] if re.search("=.*,.*=", pair)]:
        raise UserError(f"--map {joined[0]}: give each pair its own --map.")
    given: dict[str, Any] = {
        "kind": kind,
        "columns": dict(pair.split("=", 1) for pair in column) if column else None,
        "pattern": pattern,
        "map": dict(pair.rsplit("=", 1) for pair in renames) if renames else None,
        "table": table,
        "audio": audio,
        "tier": tier,
        "first_channel": first_channel,
        "any_labels": any_labels or None,
        "voices": voices,
        "sheet": sheet,
        "encoding": encoding,
        "speaker_pattern": speaker_pattern,
        "channels": ["speech", "song"] if song else None,
        "clips": "all" if all_clips else None,
        "neutral": neutral or None,
    }
    return {key: value for key, value in given.items() if value is not None}
