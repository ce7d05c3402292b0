"""How DVC sees that affetto's code has changed, in a workspace that does not hold that code.

Such a workspace has `code: .code` in params.yaml, and in that folder a hash for each part of the
package that a stage depends on. Unlike a link, these go with git into clones and queued trials.
"""

import re
from pathlib import Path

from affetto.files import source_hash, whole
from affetto.stages.params import read_params
from affetto.workspace import Workspace

PIPELINE = Path(__file__).parents[1] / "pipeline.yaml"
STAMPS = ".code"


def stamp_code(workspace: Workspace) -> None:
    if read_params(workspace).code != STAMPS:
        return
    pipeline = (workspace.root / "dvc.yaml").read_text(encoding="utf-8")
    parts = set(re.findall(r"\$\{code\}/(\S+)", pipeline))
    for part in parts:
        # A part that holds another part has to be a folder.
        within = any(other.startswith(f"{part}/") for other in parts)
        stamp = workspace.root / STAMPS / part / ("all" if within else "")
        if not stamp.exists() or stamp.read_text().strip() != source_hash(part):
            with whole(stamp) as draft:
                draft.write_text(f"{source_hash(part)}\n")
