"""A real pipeline, small enough for the tests."""

import shutil

from team_work import new_workspace

from affetto.commands.presets import USUAL, write_presets
from affetto.stages.params import edit_params

TINY = {"encoder": "openai/whisper-tiny", "layers": [2, 3]}


def ravdess_slice(corpora, folder, actors=8):
    """The first take of every sentence, by the first few actors."""
    folder.mkdir(parents=True)
    for path in (corpora / "ravdess").rglob("03-01-*-01-??.*"):
        if int(path.stem[-2:]) <= actors:
            shutil.copy(path, folder)
    return folder


def train_on_a_slice(corpora, root):
    desk = new_workspace(root)
    desk.run("affetto", "add", "ravdess", ravdess_slice(corpora, root.with_name("slice")))
    write_presets(desk.workspace, USUAL)
    with edit_params(desk.workspace) as params:
        params["splits"]["ravdess"]["folds"] = 4
        params["augmentations"]["ravdess-channels"]["copies"] = [["slower", "channel"]]
        params["features"]["whisper"].update(TINY)
        params["experiments"]["whisper"]["inner_folds"] = 2
        params["experiments"]["cnn"]["model"].update(filters=32, epochs=6)
        params["evaluations"]["whisper"].update(conditions=["noise", "padded"], adapt_on=10)
    desk.run("affetto", "run")
