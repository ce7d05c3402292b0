"""Commands for a model in service: scoring it, watching for drift, and what to label next."""

import json
import logging
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option, echo

import affetto
from affetto.cli.predict import Channels, Model, load_model
from affetto.cli.reading import CorpusPath, reads_corpus
from affetto.errors import UserError, escaped

DRIFTED = 3  # an exit status. 1 is for an error, and 2 for a wrong option

Form = Annotated[Literal["text", "json"], Option("--format")]
Recordings = Annotated[
    list[Path], Argument(metavar="FILE_OR_FOLDER", help="Unlabelled recordings.")
]
Pattern = Annotated[
    str | None, Option(help="Finds the speaker in each file's path, such as '{speaker}_*'.")
]


@reads_corpus
def evaluate(
    path: CorpusPath,
    reading: dict[str, Any],
    model: Model = None,
    form: Form = "text",
    by: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Also a score for each of its values.")
    ] = None,
    conditions: Annotated[
        str, Option(metavar="LIST", help="Also score under telephone,noise,room,quiet,padded.")
    ] = "",
    emotions: Annotated[
        str | None,
        Option(metavar="LIST", help="Score only clips of these, and answer only with these."),
    ] = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Write each clip's answer to a new CSV file.")
    ] = None,
) -> None:
    """Score a model on labelled clips, with no workspace."""
    from affetto.data.labels import label_key
    from affetto.files import atomic_write, write_csv
    from affetto.reporting.scores import scores_in_words

    if predictions and (predictions.exists() or predictions.is_symlink()):
        raise UserError(f"{predictions} is there already. Remove it, or choose another name.")
    recognizer = load_model(model, emotions)
    data = affetto.Dataset.read(path, **reading)
    labels = set(data.frame["emotion"].map(label_key))
    shared = [name for name in recognizer.emotions if label_key(name) in labels]
    logging.disable(logging.WARNING)  # the result's notes say the same
    try:
        result = affetto.evaluate(
            recognizer,
            data,
            conditions=[name.strip() for name in conditions.split(",") if name.strip()],
            emotions=None if emotions is None else shared or recognizer.emotions,
            by=by or (),
        )
    finally:
        logging.disable(logging.NOTSET)
    if predictions:
        with atomic_write(predictions) as draft:
            write_csv(draft, result.predictions)
    _print(form, result.metrics | {"notes": result.notes}, scores_in_words(result))


def drift(
    recordings: Recordings,
    reference: Annotated[
        Path | None, Option(help="A folder of usual recordings, or its saved summary.")
    ] = None,
    save: Annotated[
        Path | None,
        Option(metavar="FILE.safetensors", help="Write the recordings' summary, for --reference."),
    ] = None,
    model: Model = None,
    pattern: Pattern = None,
    form: Form = "text",
) -> None:
    """Tell whether recordings have drifted from a reference. If so, the exit status is 3."""
    from affetto.inference import drift as measures

    if not (reference or save):
        raise UserError("Give a --reference to compare with, or --save these recordings as one.")
    if save:
        measures.check_new_summary(save)
    recognizer = load_model(model)
    usual = measures.read_reference(recognizer, reference, pattern) if reference else None
    batch = measures.profile(recognizer, recordings, pattern=pattern)
    if save:
        batch.save(save)
        echo(escaped(f"The summary of {batch.recordings:,} recordings is {save}."), err=True)
    if usual:
        report = measures.drift(recognizer, batch, usual)
        _print(form, report.to_dict(), [str(report)])
        raise Exit(DRIFTED if report.drifted else 0)


def pick(
    recordings: Recordings,
    out: Annotated[Path, Option(metavar="DIR", help="A new folder for the clips and the table.")],
    count: Annotated[int, Option(min=1, help="How many utterances.")] = 50,
    model: Model = None,
    emotions: Annotated[
        str | None, Option(metavar="LIST", help="Those that you label, as in anger,neutral.")
    ] = None,
    pattern: Pattern = None,
    channels: Annotated[Channels, Option(help="As in predict.")] = "auto",
    turns: Annotated[
        Path | None, Option(metavar="FILE", exists=True, help="As in predict.")
    ] = None,
    skip: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="An earlier pick, whose clips are not picked again."),
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1)] = 0,
) -> None:
    """Pick the utterances most worth labelling, and write them with a table to fill in."""
    from affetto.exploration import picking

    settings: dict[str, Any] = {"pattern": pattern, "channels": channels, "turns": turns}
    rows = picking.pick(
        load_model(model, emotions), recordings, out, count, skip=skip or (), seed=seed, **settings
    )
    table = shlex.quote(str(out / picking.TABLE))
    lines = [
        f"Picked {len(rows):,} utterance{'s' * (len(rows) != 1)}"
        f"{', which is all that there are' * (len(rows) < count)}.",
        f"Fill in the column `emotion` of {table}, and run `affetto add NAME {table}`.",
        f"For Label Studio there are {picking.TASKS} and {picking.INTERFACE} beside it.",
    ]
    if not pattern:
        lines.append("Add a column `speaker` too, or training cannot test on unseen voices.")
    echo(escaped("\n".join(lines)))


def _print(form: str, values: dict[str, Any], paragraphs: Iterable[str]) -> None:
    as_json = form == "json"
    echo(json.dumps(values, indent=2, ensure_ascii=False) if as_json else "\n\n".join(paragraphs))


COMMANDS = [evaluate, drift, pick]
