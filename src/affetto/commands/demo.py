"""A workspace with generated speech and the usual experiments, on the smallest encoder."""

import tempfile
from pathlib import Path

from affetto.commands.init import make_workspace
from affetto.commands.intake import add_corpus
from affetto.commands.presets import USUAL, write_presets
from affetto.corpora.demo import build_demo
from affetto.errors import UserError
from affetto.features.hub import WEIGHTS, encoder_file
from affetto.stages.params import edit_params, read_params
from affetto.workspace import Workspace

TINY = {"encoder": "openai/whisper-tiny", "layers": [2, 3]}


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
