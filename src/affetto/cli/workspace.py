"""Commands that make a workspace and run its pipeline."""

import gc
import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from affetto.cli.reading import CorpusPath, Text, reads_corpus
from affetto.pipeline.workspace import Workspace

DEMO = Path("workspaces", "demo")


def run(
    presets: Annotated[list[str] | None, typer.Argument(help="Such as whisper or cnn.")] = None,
    corpus: Annotated[str | None, typer.Option(help="The corpus to train them on.")] = None,
    target: Annotated[
        str, typer.Option(metavar="COLUMN", help="Learn these ratings, such as arousal.")
    ] = "",
    promote: Annotated[str | None, typer.Option(help="Offer this one to the gate after.")] = None,
    or_demo: Annotated[
        bool, typer.Option("--or-demo", help="Run the demo if RAVDESS cannot be had.")
    ] = False,
) -> None:
    """Write the presets that params.yaml lacks, bring the pipeline up to date, show the results."""
    tune_collector()
    from affetto.pipeline.download import obstacle
    from affetto.pipeline.params import read_params
    from affetto.pipeline.presets import write_presets
    from affetto.pipeline.runner import locked, wait_for_dvc

    workspace = Workspace.find()
    _anchor_local_copies()
    with locked(workspace):
        wait_for_dvc(workspace)
        write_presets(workspace, presets or [], corpus, target)
        if promote and not or_demo:
            read_params(workspace).experiments.require(promote)
        wanted = or_demo and "ravdess" in read_params(workspace).downloads
        if wanted and (why := obstacle(workspace, "ravdess")):
            print(f"{why}\nThe demo runs instead.\n", flush=True)
            demo(workspace.root / DEMO)
            print(f"\nThat was the demo, on generated speech, and not RAVDESS.\n{why}")
        else:
            run_pipeline(workspace, promote)


def _anchor_local_copies() -> None:
    """A relative path counts from the shell's folder, and stages run in the workspace's."""
    for name in ("RAVDESS", "RAVDESS_SONG", "CORPORA"):
        if os.environ.get(name):
            os.environ[name] = str(Path(os.environ[name]).expanduser().absolute())


def run_pipeline(workspace: Workspace, promote: str | None = None) -> None:
    from affetto.pipeline.freshness import LastRun, mlflow_state
    from affetto.pipeline.params import read_params
    from affetto.pipeline.results import read_results
    from affetto.pipeline.runner import locked, reproduce
    from affetto.reporting.tables import print_rows, result_rows

    with locked(workspace):
        if last := LastRun.if_current(workspace):
            print("Data and pipelines are up to date.")
            table = last.table
        else:
            reproduce(workspace)
            last, table = LastRun.observe(workspace), result_rows(read_results(workspace))
        if not (logged := last.is_logged(workspace)):
            from affetto.mlops.sync import sync_workspace

            logged = sync_workspace(workspace)
        last.save(workspace, table=table, mlflow=mlflow_state(workspace) if logged else "")
    print_rows(table)
    print(f"The report is {os.path.relpath(workspace.reports / 'index.html')}.")
    if promote and promote in read_params(workspace).experiments:
        from affetto.cli.mlops import promote_candidate

        promote_candidate(workspace, promote)


def demo(directory: Annotated[Path, typer.Argument()] = DEMO) -> None:
    """Run the whole pipeline on generated speech, in a workspace of its own."""
    from affetto.pipeline.examples import demo_workspace

    workspace = demo_workspace(directory)
    run_pipeline(workspace, "whisper-demo")
    print("These figures are of a demo, on generated speech. They say nothing about real voices.")


@reads_corpus
def add(
    name: Annotated[str, Argument(help="What params.yaml is to call the corpus.")],
    path: CorpusPath,
    reading: dict[str, Any],
    forget: Annotated[bool, Option("--forget", help="Drop the options of last time.")] = False,
    credit: Annotated[Text, Option(help="Who made the corpus, for model cards.")] = None,
    licence: Annotated[Text, Option(help="Its licence, for model cards.")] = None,
    acted: Annotated[bool | None, Option("--acted/--not-acted", help="For model cards.")] = None,
) -> None:
    """Check a corpus, copy it into the workspace and version it. The same name updates it."""
    from affetto.pipeline.ingest import add_corpus

    about = {"credit": credit, "licence": licence, "acted": acted}
    settings = reading | {key: value for key, value in about.items() if value is not None}
    typer.echo(add_corpus(Workspace.find(), name, path, forget=forget, **settings))


def papers(
    directory: Annotated[Path, typer.Argument()] = Path("workspaces", "papers"),
    demos: Annotated[Path | None, typer.Option(help="Your wav_DEMoS.zip, or its folder.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Networks at full size: use a GPU.")] = False,
) -> None:
    """Reproduce both papers, with and without their leaks, in a workspace of their own."""
    from affetto.data.readers.demos import HOW_TO_GET
    from affetto.pipeline.examples import local_corpus, write_papers
    from affetto.pipeline.lifecycle import make_workspace
    from affetto.pipeline.runner import locked

    workspace = Workspace(directory.expanduser().absolute())
    if not workspace.params.exists():
        make_workspace(directory)
    # The workspace that this is run from may have the corpus already.
    if ravdess := os.environ.get("RAVDESS") or local_corpus("ravdess"):
        os.environ["RAVDESS"] = str(Path(ravdess).expanduser().absolute())
    with locked(workspace):
        on_demos = write_papers(workspace, demos, full)
        lacking = "" if on_demos else f"Costantini et al.'s grid is not run on DEMoS. {HOW_TO_GET}"
        print(lacking, flush=True)
        run_pipeline(workspace)
    if not full:
        print("The networks are reduced. `--full` (`make papers FULL=1`) trains them as published.")
    print(lacking)


def general(
    directory: Annotated[Path, typer.Argument()] = Path("workspaces", "general"),
    ship: Annotated[
        Path | None, typer.Option(help="Copy the heads here, as the package carries them.")
    ] = None,
) -> None:
    """Build and score the built-in models, in a workspace of their own."""
    from affetto.distribution import BUILT_IN
    from affetto.inference import builtin
    from affetto.pipeline.examples import local_corpus, write_general
    from affetto.pipeline.lifecycle import make_workspace
    from affetto.pipeline.runner import locked

    workspace = Workspace(directory.expanduser().absolute())
    if not workspace.params.exists():
        make_workspace(directory)
    if ravdess := local_corpus("ravdess"):
        os.environ["RAVDESS"] = os.environ.get("RAVDESS") or str(ravdess)
    _anchor_local_copies()
    with locked(workspace):
        write_general(workspace, Path(x) if (x := os.environ.get("CORPORA")) else None)
        run_pipeline(workspace)
    for name in BUILT_IN if ship else ():
        assert ship
        builtin.ship(
            workspace.bundle(name), workspace.reports / "cards" / f"{name}.md", ship / name
        )
        print(f"Wrote {ship / name}.")


def arff(
    features: Annotated[str, typer.Argument(help="A feature set of params.yaml.")],
    output: Path,
    split: Annotated[str | None, typer.Option(help="Only its clips, with its classes.")] = None,
) -> None:
    """Write a feature set as ARFF, for Weka: a row for each original clip."""
    from affetto.pipeline.params import read_params
    from affetto.pipeline.results import read_table
    from affetto.reporting.arff import write_arff

    workspace = Workspace.find()
    params = read_params(workspace)
    params.features.require(features)
    if split:
        params.splits.require(split)
    clips, rows, names = read_table(workspace, features, split)
    write_arff(output, rows, names, clips["label"].tolist())
    print(f"Wrote {len(rows):,} clips by {len(names):,} features to {output}.")


def stage(name: str, entry: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Run one stage of the pipeline, for one entry of params.yaml."""
    tune_process()
    from affetto.pipeline import stages
    from affetto.pipeline.running import running

    workspace = Workspace.find()
    with running(workspace, name, key := "".join(entry or [])):
        if name == "train":
            from affetto.mlops.runs import tracked

            stages.train(workspace, key, tracked)
        else:
            getattr(stages, name)(workspace, *entry or [])


def tune_collector() -> None:
    """Importing torch and MLflow makes a million objects, which it would sift many times."""
    gc.set_threshold(100_000)


def tune_process() -> None:
    tune_collector()
    # Work is spread by affetto's own threads and processes. Any other pool must not spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from affetto.parallel import cores

    os.environ.setdefault("OMP_NUM_THREADS", str(cores()))
    # Set before torch is imported, this gives its large tensors huge pages, and far fewer faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Once it has freed a block of this size, glibc reuses smaller ones in place of mapping each
    # anew (see M_MMAP_THRESHOLD in mallopt's manual). Else a head's batches fault at every step.
    bytes(31 << 20)


def init(directory: Path) -> None:
    """Make a workspace: git, DVC, dvc.yaml and params.yaml, with no experiment yet."""
    from affetto.pipeline.lifecycle import make_workspace

    if not make_workspace(directory):
        print("Nothing was committed. Commit the new files before you use `dvc exp`.")
    print(f"Made a workspace in {directory}. There, run `affetto add NAME PATH` and `affetto run`.")


def upgrade() -> None:
    """Bring a workspace's dvc.yaml up to this affetto. `affetto run` does so too."""
    from affetto.pipeline.lifecycle import upgrade_workspace
    from affetto.pipeline.runner import locked

    workspace = Workspace.find()
    with locked(workspace):
        upgrade_workspace(workspace)
    print("The workspace is up to date.")


def clean() -> None:
    """Free the disk that old experiments use. Corpora, champions and your own files stay."""
    from affetto.pipeline.clean import clean_workspace

    print(f"Freed {clean_workspace(Workspace.find()) / 1e6:,.0f} MB.")
