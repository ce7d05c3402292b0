"""`affetto predict` and `affetto serve`."""


# ruff: noqa: PTH110, PTH112
# Path raises on a name that cannot be looked up, and one such name must not stop the others.

import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

import affetto
from affetto.audio.files import files_in, has_sound_suffix
from affetto.errors import UserError, some

if TYPE_CHECKING:
    from io import BufferedIOBase

    from affetto.inference.prediction import Prediction
    from affetto.inference.recognizer import Recognizer

MOST_NAMED = 20

Model = Annotated[
    str | None,
    typer.Option(
        metavar="NAME_OR_PATH",
        help="An experiment, a bundle, or the built-in general or general-open. By default the "
        "workspace's champion or its whisper, and with neither, general.",
    ),
]


class Format(StrEnum):
    table = "table"
    json = "json"
    csv = "csv"


Channels = Literal["auto", "mix", "split"]


def predict(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="Files, folders, or - for standard input."),
    ],
    model: Model = None,
    format: Annotated[
        Format | None, typer.Option(help="How to print the answers. By default as a table.")
    ] = None,
    timeline: Annotated[
        bool, typer.Option("--timeline", help="Also give an emotion for each stretch of speech.")
    ] = False,
    export: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            file_okay=False,
            help="Write each timeline here: a plot, Audacity labels and a TextGrid.",
        ),
    ] = None,
    adapt: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH",
            help="Adapt to the speaker from unlabelled clips of theirs: a file or a folder. "
            "It can be repeated.",
        ),
    ] = None,
    neutral: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE_OR_FOLDER",
            help="Recordings of the speaker in their everyday voice. Three sentences will do. "
            "It can be repeated.",
        ),
    ] = None,
    emotions: Annotated[
        str | None,
        typer.Option(metavar="LIST", help="Answer only with these, as in anger,neutral."),
    ] = None,
    turns: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            help="Who speaks when: RTTM, Whisper's JSON, SRT or WebVTT, or a folder with such a "
            "file for each recording.",
        ),
    ] = None,
    channels: Annotated[
        Channels,
        typer.Option(help="auto hears the channels apart if they carry different voices."),
    ] = "auto",
    baseline: Annotated[
        bool,
        typer.Option(
            "--baseline", help="Adapt to each speaker from their own speech in the recording."
        ),
    ] = False,
    live: Annotated[
        bool,
        typer.Option("--live", help="Follow a pipe, with a JSON line as each utterance ends."),
    ] = False,
    rate: Annotated[
        int | None,
        typer.Option(metavar="HZ", help="With --live: the rate of raw 16-bit mono samples."),
    ] = None,
) -> None:
    """Tell the emotion in recordings, or in live audio."""
    if live:
        unfit = {"--export": export, "--turns": turns, "--baseline": baseline}
        unfit[f"--format {format}"] = format not in (None, Format.json)
        _check_live(files, [option for option, given in unfit.items() if given])
    elif rate is not None:
        raise UserError("--rate is for raw samples with --live. A file tells its own rate.")
    if baseline and (adapt or neutral):
        raise UserError("Give --baseline or else --adapt and --neutral: each sets the baseline.")
    names = files if live else list(_expand(files))
    recognizer = load_model(model, emotions)
    if adapt or neutral:
        from affetto.inference.batch import find_recordings

        unknown, known = (find_recordings(_expand(own)) if own else [] for own in (adapt, neutral))
        recognizer = recognizer.adapted(unknown, neutral=known)
    if live:
        _follow(recognizer, names[0], rate, channels == "split")
        return
    batch = _Batch(recognizer, names, timeline or export is not None, turns, channels, baseline)
    raise typer.Exit(int(not batch.run(format or Format.table, export)))


def load_model(model: str | None, emotions: str | None = None) -> "Recognizer":
    recognizer = affetto.load(model)
    for caveat in recognizer.bundle.caveats:
        typer.secho(f"Model {recognizer.bundle.name}: {caveat}.", fg="yellow", err=True)
    return recognizer if emotions is None else recognizer.restricted(emotions)


@dataclass
class _Batch:
    recognizer: "Recognizer"
    names: list[str]
    timeline: bool
    turns: Path | None
    channels: Channels
    baseline: bool

    def run(self, format: Format, export: Path | None) -> bool:
        """Whether every file was answered."""
        from affetto.inference.formats import LISTINGS
        from affetto.inference.rating_formats import rating_listing
        from affetto.parallel import thread_map

        if emotions := self.recognizer.emotions:
            listing = LISTINGS[format](self.names, emotions, self.timeline)
        else:
            listing = rating_listing(format, self.names, self.timeline, self.recognizer.bundle)
        stems: set[str] = set()
        answered = True
        with ExitStack() as stack:
            paths = [_seekable(name, stack) for name in self.names]
            # With one file the work stays on this thread, where Ctrl-C reaches it at once.
            outcomes = thread_map(self._hear, paths) if paths[1:] else map(self._hear, paths)
            if format is Format.csv:
                listing.speakers, outcomes = self._any_conversation(paths, outcomes)
            _print(listing.heading())
            for name, outcome in zip(self.names, outcomes, strict=True):
                if isinstance(outcome, str):
                    answered = False
                    _print(listing.failure(name, outcome))
                    continue
                _print(listing.answer(name, outcome))
                if export:
                    stems.add(self._export(name, outcome, export, stems).casefold())
        if stems:
            typer.echo(f"Plots, Audacity labels and TextGrids are in {export}.", err=True)
        return answered

    def _hear(self, path: Path) -> "Prediction | str":
        """Or the cause of its failure."""
        from affetto.audio import BadSound
        from affetto.inference.turns import BadTurns, read_turns

        if os.path.isdir(path) and os.access(path, os.R_OK):
            return "this folder has no files with an audio extension."
        if os.path.isdir(path):
            return "this folder is closed to you."
        try:
            return self.recognizer.predict(
                path,
                timeline=self.timeline,
                turns=read_turns(self.turns, path, len(self.names) > 1) if self.turns else None,
                channels=self.channels,
                baseline=self.baseline,
            )
        except BadSound as error:
            return error.cause
        except BadTurns as error:
            return str(error)

    def _any_conversation(
        self, paths: list[Path], outcomes: "Iterator[Prediction | str]"
    ) -> "tuple[bool, Iterator[Prediction | str]]":
        """A CSV's heading depends on it, so outcomes wait for as long as it is in doubt."""
        from affetto.audio.sound import is_surely_mono

        if self.turns or self.channels == "mix":
            return bool(self.turns), outcomes
        doubtful = next(
            (n for n in range(len(paths), 0, -1) if not is_surely_mono(paths[n - 1])), 0
        )
        held: list[Prediction | str] = []
        for outcome in islice(outcomes, doubtful):
            held.append(outcome)
            if not isinstance(outcome, str) and outcome.speakers:
                return True, chain(held, outcomes)
        return False, chain(held, outcomes)

    def _export(self, name: str, prediction: "Prediction", folder: Path, taken: set[str]) -> str:
        from affetto.reporting.timeline import export_timeline, free_stem

        stem, kept = free_stem(
            prediction, folder, "input" if name == "-" else Path(name).stem, taken
        )
        export_timeline(prediction, folder, stem, Path(name).name, self.recognizer.bundle.caveats)
        if kept:
            _note(
                f"Kept {some(kept)} in {folder}: changed since an export, or not from one. "
                f"The timeline of {name} is in {stem}.emotions.* instead."
            )
        return stem


def _check_live(files: list[str], unfit: list[str]) -> None:
    if unfit:
        raise UserError(f"--live prints JSON lines as speech comes, and cannot take {some(unfit)}.")
    if len(files) > 1 or (files == ["-"] and sys.stdin.isatty()):
        raise UserError(
            "--live follows one pipe, as in `arecord -f cd | affetto predict --live -`."
        )


def _follow(recognizer: "Recognizer", name: str, rate: int | None, split: bool) -> None:
    from affetto.audio.decoding.pipe import read_pipe
    from affetto.inference.streaming import follow

    recognizer.warm_up()
    with nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as pipe:
        blocks = read_pipe(cast("BufferedIOBase", pipe), rate)
        for segment in follow(recognizer.stream, blocks, split):
            _print([json.dumps(segment.to_dict(), ensure_ascii=False)])


def _expand(names: Sequence[str]) -> Iterator[str]:
    for name in names:
        closed: list[OSError] = []
        files = files_in(Path(name), closed.append) if name != "-" and os.path.isdir(name) else []
        found = list(filter(has_sound_suffix, files))
        if skipped := [str(file) for file in files if not has_sound_suffix(file)]:
            _note(
                f"Skipped, with no audio extension: {some(skipped, MOST_NAMED)}. "
                "Give a file by its own name to have it tried."
            )
        yield from [*map(str, found), *(str(error.filename) for error in closed)] or [name]


def _seekable(name: str, stack: ExitStack) -> Path:
    """Decoders look back and forth, so what comes through a pipe goes to a passing file."""
    if name != "-" and not (os.path.exists(name) and Path(name).is_fifo()):
        return Path(name)
    if name == "-" and sys.stdin.isatty():
        raise UserError("Nothing is piped in. Try `affetto predict - < speech.wav`.")
    from tempfile import TemporaryDirectory

    path = Path(stack.enter_context(TemporaryDirectory())) / "input"
    pipe = sys.stdin.buffer if name == "-" else stack.enter_context(Path(name).open("rb"))  # noqa: SIM115
    with path.open("wb") as copy:
        shutil.copyfileobj(pipe, copy)
    return path


def _note(text: str) -> None:
    from affetto.inference.formats import printable

    typer.secho(printable(text), fg="yellow", err=True)


def _print(lines: Sequence[str]) -> None:
    for line in lines:
        typer.echo(line.encode(errors="backslashreplace").decode())  # a name need not be UTF-8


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
    max_streams: Annotated[int, typer.Option(min=1, help="The most live streams at once.")] = 16,
    reference: Annotated[
        Path | None,
        typer.Option(help="Watch for drift from this folder of recordings, or its saved summary."),
    ] = None,
) -> None:
    """Serve predictions over HTTP and a WebSocket, with a page for the browser."""
    from affetto.serving.guard import Limits
    from affetto.serving.server import run

    limits = Limits(max_megabytes, max_seconds, max_requests, max_streams)
    run(model, host, port, token, limits, reference)
