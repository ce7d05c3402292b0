"""Ready-made workspaces: the demo on generated speech, the two papers, and the built-in models."""

import tempfile
from pathlib import Path

from affetto.data.demo import build_demo
from affetto.distribution import BUILT_IN
from affetto.errors import UserError
from affetto.features.hub import WEIGHTS, encoder_file
from affetto.pipeline.ingest import add_corpus
from affetto.pipeline.lifecycle import make_workspace
from affetto.pipeline.params import edit_params, read_params, remove_entry
from affetto.pipeline.presets import USUAL, write_entries, write_presets
from affetto.pipeline.workspace import Workspace
from affetto.recipes import TEMPLATES

TINY = {"encoder": "openai/whisper-tiny", "layers": [2, 3]}

TEST_CORPORA = ("emotale", "urdu", "turev-db", "tess", "librispeech")  # nothing trains on them
RAW = Path("data", "raw")


def demo_workspace(directory: Path) -> Workspace:
    workspace = Workspace(directory.absolute())
    if not workspace.params.exists():
        make_workspace(directory)
    if "demo" not in read_params(workspace).corpora:
        with tempfile.TemporaryDirectory() as folder:
            print(add_corpus(workspace, "demo", build_demo(Path(folder), takes=2)), flush=True)
    if "whisper-demo" not in read_params(workspace).experiments:
        try:
            encoder_file(str(TINY["encoder"]), WEIGHTS)
        except UserError as error:
            print(f"{error}\nThe demo goes on without Whisper.", flush=True)
            write_presets(workspace, [name for name in USUAL if name != "whisper"], "demo")
        else:
            write_presets(workspace, USUAL, "demo")
            with edit_params(workspace) as params:
                params["features"]["whisper-demo"].update(TINY)
    return workspace


def write_papers(workspace: Workspace, demos: Path | None, full: bool) -> bool:
    """Write the papers' experiments into params.yaml. True if DEMoS is among the corpora."""

    had = "demos" in read_params(workspace).corpora
    if source := demos or (None if had else local_corpus("demos")):
        print(add_corpus(workspace, "demos", source, kind="demos"), flush=True)
    write_presets(workspace, ["badr-full" if full else "badr", "costantini"], "ravdess")
    if had or source:
        write_presets(workspace, ["costantini"], "demos")
    return bool(had or source)


def write_general(workspace: Workspace, corpora: Path | None) -> None:
    """Write the built-in models' experiments anew, with whichever test corpora are at hand."""
    for name in TEST_CORPORA:
        if corpora and (corpora / name).exists() and name not in read_params(workspace).corpora:
            print(add_corpus(workspace, name, corpora / name), flush=True)
    tested = [name for name in TEST_CORPORA if name in read_params(workspace).corpora]
    with edit_params(workspace) as params:
        for section in ("pools", "splits", "augmentations", "features", "experiments"):
            for name in (*BUILT_IN, *(f"{name}-channels" for name in BUILT_IN)):
                remove_entry(params, section, name)
    write_entries(workspace, [TEMPLATES.get_template("_general.yaml").render(tested=tested)])


def local_corpus(corpus: str) -> Path | None:
    return RAW / corpus if (RAW / corpus).is_dir() else None
