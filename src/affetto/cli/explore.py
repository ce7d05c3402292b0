"""Commands that show a corpus, and what a model hears."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import affetto
from affetto.cli.predict import Model
from affetto.errors import UserError, escaped, some
from affetto.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from affetto.data.dataset import Dataset

Out = Annotated[Path | None, Option(metavar="FILE", help="Where to write the page.")]


def inspect(
    corpus: Annotated[
        str,
        Argument(metavar="CORPUS_OR_PATH", help="A corpus or pool of the workspace, or a path."),
    ],
    out: Out = None,
    preset: Annotated[str, Option(help="Whose embeddings the map shows.")] = "whisper",
    map: Annotated[bool, Option(help="Without the map, no encoder is needed.")] = True,
) -> None:
    """Show a corpus before training: its speakers, its recordings, and what gives a class away."""
    from affetto.exploration import inspection
    from affetto.exploration.pages import check_free

    workspace = Workspace.holding(Path.cwd())
    cache = workspace.cache if workspace else None
    data = _named_corpus(workspace, corpus) or _corpus_at(corpus, cache)
    check_free(out := out or Path(f"{data.name}-inspection.html"))
    view = inspection.inspect(data, preset if map else None, cache=cache)
    view.save(out)
    print(escaped(f"{view}\nThe page is {out}."))


def listen(
    experiment: str,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8010,
    corrections: Annotated[
        Path | None, Option(metavar="FILE", help="By default corrections/CORPUS.json.")
    ] = None,
) -> None:
    """Hear an experiment's errors and doubtful labels in a browser, and correct the labels."""
    from affetto.exploration import listening
    from affetto.pipeline.params import read_params
    from affetto.pipeline.results import read_result, trained
    from affetto.pipeline.stages import load_clips

    workspace = Workspace.find()
    params = read_params(workspace)
    params.experiments.require(experiment)
    clips = params.splits[params.experiments[experiment].split].clips
    if not (trained(workspace, experiment) and workspace.clips(clips).is_dir()):
        raise UserError(f"{experiment} has no results here. `affetto run` or `dvc pull` first.")
    result, data = read_result(workspace, experiment), load_clips(workspace, clips)
    kept = corrections or workspace.root / "corrections" / f"{clips}.json"
    with listening.listen(result, data, kept, port=port) as page, suppress(KeyboardInterrupt):
        print(f"Listen at {page.url} (Ctrl-C stops it). Corrections go to {kept}.", flush=True)
        page.thread.join()


def explain(
    files: Annotated[
        list[Path], Argument(metavar="FILE", help="One recording, or several, or a folder.")
    ],
    model: Model = None,
    out: Out = None,
    stretches: Annotated[int, Option(min=2, help="Of one recording: how many to try.")] = 12,
    clips: Annotated[int, Option(min=1, help="Of several: how many to draw.")] = 12,
) -> None:
    """Show what a model listens to.

    For one recording: the stretches that decide its answer. For several, or a folder: how the
    answers move with pitch, pace and loudness.
    """
    from affetto.audio.files import sounds_in
    from affetto.exploration import explanation, prosody
    from affetto.exploration.pages import check_free

    if lacking := [str(file) for file in files if not file.exists()]:
        raise UserError(f"There is no file or folder {some(lacking, 3)}.")
    sounds = [sound for file in files for sound in (sounds_in(file) if file.is_dir() else [file])]
    if not sounds:
        raise UserError(f"There are no recordings in {some(map(str, files), 3)}.")
    recognizer = affetto.load(model)
    if sounds == files[:1]:
        check_free(out := out or Path(f"{files[0].stem}-explanation.html"))
        found = explanation.explain(recognizer, files[0], stretches=stretches)
        found.save(out, files[0].name)
        print(found)
    else:
        check_free(out := out or Path(f"{Path(recognizer.bundle.name).name}-prosody.html"))
        moves = prosody.sensitivity(recognizer, sounds, clips=clips)
        moves.save(out)
        print(moves)
    print(escaped(f"The page is {out}."))


def _named_corpus(workspace: Workspace | None, name: str) -> "Dataset | None":
    """A corpus is read as it lies, since it may not have been prepared yet."""
    if workspace is None:
        return None
    from affetto.data.dataset import Dataset
    from affetto.pipeline import stages
    from affetto.pipeline.params import read_params

    params = read_params(workspace)
    if name in params.corpora:
        reading = stages._read_corpus(workspace, name)
        return Dataset(reading.manifest, [reading.origin], workspace.corpora)
    if name in params.pools:
        if not workspace.clips(name).is_dir():
            raise UserError(f"The pool {name} has not been built. Run `dvc repro pool@{name}`.")
        return stages.load_clips(workspace, name)
    if not Path(name).expanduser().exists():
        known = some([*params.corpora, *params.pools]) or "none"
        raise UserError(f'"{name}" is neither a path nor a corpus. The workspace has: {known}.')
    return None


def _corpus_at(path: str, cache: Path | None) -> "Dataset":
    from affetto.data.dataset import Dataset

    try:
        return Dataset.read(path, cache=cache)
    except UserError as error:
        way_out = "\nThose are options of `affetto add`. Add it, and inspect it by its name."
        raise UserError(f"{error}{way_out * (' --' in str(error))}") from None


COMMANDS = [inspect, listen, explain]
