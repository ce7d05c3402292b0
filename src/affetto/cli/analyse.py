"""Commands that compare results, and set them out for a paper."""

import json
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from affetto.config import suggest
from affetto.errors import UserError, some
from affetto.pipeline.workspace import CHAMPION, Workspace

if TYPE_CHECKING:
    from affetto.evaluation.results import Result


def compare(
    a: Annotated[str, typer.Argument(help="An experiment, or champion.")],
    b: Annotated[str, typer.Argument(help="Another, tested on the same clips.")],
    form: Annotated[
        Literal["text", "json", "markdown", "latex", "csv"], typer.Option("--format")
    ] = "text",
) -> None:
    """Give A's score less B's, paired over speakers, with its interval and p-value."""
    from affetto.evaluation import comparison
    from affetto.reporting.export import comparison_in_words, comparison_table

    workspace = Workspace.find()
    found = comparison.compare(_read(workspace, a), _read(workspace, b))
    if form == "text":
        print(*comparison_in_words(found), sep="\n")
    elif form == "json":
        print(json.dumps(found.to_dict(), indent=2, ensure_ascii=False))
    else:
        print(comparison_table(found, form))
    if not found.comparable:
        raise typer.Exit(1)


def results(
    experiments: Annotated[
        list[str] | None, typer.Argument(help="By default, all that are trained.")
    ] = None,
    form: Annotated[Literal["markdown", "csv", "latex"], typer.Option("--format")] = "markdown",
    by: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="A row for each value, such as each language."),
    ] = None,
) -> None:
    """Print the table of results, with its caveats."""
    from affetto.pipeline.params import read_params
    from affetto.pipeline.results import trained
    from affetto.reporting.export import results_table

    workspace = Workspace.find()
    names = list(dict.fromkeys(experiments or ()))
    if not names:
        listed = list(read_params(workspace).experiments)
        if not (names := [name for name in listed if trained(workspace, name)]):
            raise UserError("No experiment has a result. Run `affetto run`, or `dvc pull`.")
        _left_out([name for name in listed if name not in names], "they are not trained")
    found = [_read(workspace, name) for name in names]
    print(results_table(_with_column(workspace, found, by) if by else found, form, by))


def _read(workspace: Workspace, name: str) -> "Result":
    from affetto.pipeline.params import read_params
    from affetto.pipeline.results import read_result, trained

    if name == CHAMPION:
        from affetto.mlops.champion import load_champion

        if not (champion := load_champion(workspace)):
            raise UserError("There is no champion yet. `affetto promote` makes one.")
        titled = champion.provenance.model_copy(update={"experiment": CHAMPION})
        return replace(champion, provenance=titled)
    if name not in (known := list(read_params(workspace).experiments)):
        raise UserError(
            f'params.yaml has no experiment "{name}".{suggest(name, known)} '
            f"It has: {some(known) or 'none'}."
        )
    if not trained(workspace, name):
        raise UserError(f"{name} has no result. Run `affetto run`, or `dvc pull`.")
    return read_result(workspace, name)


def _with_column(workspace: Workspace, found: list["Result"], column: str) -> list["Result"]:
    """Those whose clips have the column, with it among their predictions."""
    from affetto.data.manifest import read_manifest
    from affetto.evaluation.cross_corpus import TRAINING_SET
    from affetto.evaluation.metrics import check_by, stored_as, with_columns

    joined, columns = {}, set()
    for result in found:
        rows, folder = result.predictions, workspace.fits(result.name) / TRAINING_SET
        clips = read_manifest(folder) if folder.exists() else rows[["clip"]]
        columns |= set(clips)
        # A leaky protocol tests augmented copies, which are not among the listed clips.
        if (
            stored_as(column) not in rows
            and column in clips
            and rows["clip"].isin(clips["clip"]).all()
        ):
            rows = with_columns(rows, clips, [column])
        if (cells := rows.get(stored_as(column))) is not None and cells.dropna().ne("").any():
            check_by(cells.to_frame(column), [column], result.name)
            joined[result.name] = replace(result, predictions=rows)
    if not joined:
        raise UserError(
            f'No tested clip has a "{column}".{suggest(column, columns - {column})} '
            f"The columns are: {some(sorted(columns), 40)}."
        )
    _left_out([x.name for x in found if x.name not in joined], f'their clips have no "{column}"')
    return list(joined.values())


def _left_out(names: list[str], why: str) -> None:
    if names:
        print(f"Left out, as {why}: {some(names)}.", file=sys.stderr)


COMMANDS = [compare, results]
