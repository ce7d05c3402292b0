"""Tables of features in ARFF, the format that Weka reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from affetto.errors import UserError
from affetto.files import atomic_write

ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r"})


def quoted(text: str) -> str:
    return f"'{text.translate(ESCAPES)}'"


def _replaceable(path: Path) -> bool:
    """Whether it is an empty file, or begins as `write_arff` would have begun it."""
    start = f"@relation {quoted(path.stem)}\n\n@attribute '".encode()
    with path.open("rb") as file:
        return file.read(len(start)) in (b"", start)


def write_arff(path: Path, rows: np.ndarray, names: Sequence[str], labels: Sequence[Any]) -> None:
    """The label comes last, where Weka looks for it, and numbers keep every digit."""
    if path.exists() and not _replaceable(path):
        raise UserError(
            f"{path} is there already, and affetto did not write it. Choose another name."
        )
    rated = isinstance(labels[0], float)
    kind = "numeric" if rated else f"{{{','.join(map(quoted, sorted(set(labels))))}}}"
    with atomic_write(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(f"@relation {quoted(path.stem)}\n\n")
        file.writelines(f"@attribute {quoted(name)} numeric\n" for name in names)
        file.write(f"@attribute class {kind}\n\n@data\n")
        for row, label in zip(rows, labels, strict=True):
            file.write(
                ",".join([*map(repr, row.tolist()), (repr if rated else quoted)(label)]) + "\n"
            )
