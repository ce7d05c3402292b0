"""Tables of features in ARFF, the format that Weka reads."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from affetto.corpora.manifest import Manifest, is_original, read_manifest
from affetto.errors import UserError
from affetto.evaluation.splits import read_split
from affetto.features.compare import column_names
from affetto.files import read_json, whole
from affetto.models.base import table
from affetto.shards import Shards
from affetto.workspace import Workspace

ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r"})


def read_table(
    workspace: Workspace, features: str, split: str | None = None
) -> tuple[Manifest, np.ndarray, list[str]]:
    """Clips with a `label`, a row of features for each, and the names of the columns."""
    folder = workspace.features(features)
    for needed in [folder, *([workspace.split(split)] if split else [])]:
        if not needed.is_dir():
            raise UserError(f"{needed} has not been built. Run `affetto run` or `dvc pull`.")
    clips = read_manifest(folder)
    clips = clips.assign(label=clips["emotion"])
    if split:
        clips = read_split(workspace.split(split)).plan(clips).rows
    # Weka's cross-validation would put a clip's copies on both sides.
    clips = clips[is_original(clips)]
    shards, settings = Shards.of(folder), read_json(folder / "settings.json")["features"]
    rows = np.vstack([table([shards[audio]]) for audio in clips["audio"]])
    if settings["kind"] == "compare":
        return clips, rows, column_names(settings["edition"])
    return clips, rows, [f"{features}_{column}" for column in range(rows.shape[1])]


def quoted(text: str) -> str:
    return f"'{text.translate(ESCAPES)}'"


def write_arff(path: Path, rows: np.ndarray, names: Sequence[str], labels: Sequence[str]) -> None:
    """The class comes last, where Weka looks for it, and numbers keep every digit."""
    classes = ",".join(map(quoted, sorted(set(labels))))
    with whole(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(f"@relation {quoted(path.stem)}\n\n")
        file.writelines(f"@attribute {quoted(name)} numeric\n" for name in names)
        file.write(f"@attribute class {{{classes}}}\n\n@data\n")
        for row, label in zip(rows, labels, strict=True):
            file.write(",".join([*map(repr, row.tolist()), quoted(label)]) + "\n")
