"""`affetto init`."""

import shutil
import subprocess
from pathlib import Path

from affetto.errors import UserError
from affetto.workspace import Workspace

SKELETON = Path(__file__).parents[1] / "presets" / "_workspace.yaml"
IGNORED = ["/.affetto/", "/dvc_plots/", "/mlflow.db*", "/mlruns/", "/workspaces/"]
# The report depends on these, and git keeps no empty folder.
FOLDERS = ["data/fits", "reports/evaluations", "reports/metrics"]


def init(directory: Path) -> None:
    """Make a workspace: git, DVC, dvc.yaml and params.yaml, with no experiment yet."""
    if not make_workspace(directory):
        print("Nothing was committed. Commit the new files before you use `dvc exp`.")
    print(f"Made a workspace in {directory}. There, run `affetto add NAME PATH` and `affetto run`.")


def make_workspace(directory: Path) -> bool:
    """True if it made a first commit, which it does only in a repository of its own making."""
    from affetto.stages.code import PIPELINE, stamp_code
    from affetto.tracking import dvc

    root = directory.expanduser().absolute()
    for name in ("dvc.yaml", "params.yaml", ".dvc"):
        if (root / name).exists():
            raise UserError(f"{directory} already has {name}. Choose another folder.")
    new = not (root / ".git").exists()
    root.mkdir(parents=True, exist_ok=True)
    if new:
        subprocess.run(["git", "init", "--quiet", "--initial-branch=main"], cwd=root, check=True)
    dvc.start(root)
    shutil.copyfile(PIPELINE, root / "dvc.yaml")
    shutil.copyfile(SKELETON, root / "params.yaml")
    with (root / ".gitignore").open("a", encoding="utf-8") as ignored:
        print("", *IGNORED, sep="\n", file=ignored)
    for folder in FOLDERS:
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / ".gitkeep").touch()
    stamp_code(Workspace(root))
    own = [".code", ".dvc", ".dvcignore", ".gitignore", "dvc.yaml", "params.yaml", *FOLDERS]
    steps = (["git", "add", *own], ["git", "commit", "-m", "Start an affetto workspace"])
    return new and all(
        subprocess.run(step, cwd=root, capture_output=True).returncode == 0 for step in steps
    )
