"""Making a workspace, and upgrading one of an earlier release."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from affetto.errors import UserError
from affetto.files import DRAFT, atomic_write, check_format, file_hash, remove, write_text
from affetto.pipeline import dvc
from affetto.pipeline.dvc import COPIES
from affetto.pipeline.graph import (
    FORMAT,
    PIPELINE,
    STAMPS,
    definitions,
    stage_outputs,
    write_stamps,
)
from affetto.pipeline.ownership import OS_FILES, refuse_links
from affetto.pipeline.workspace import Workspace, add_lines

SKELETON = Path(__file__).parents[1] / "presets" / "_workspace.yaml"
IGNORED = ["/.affetto/", "/dvc_plots/", "/mlflow.db*", "/mlruns/", "/workspaces/", f"{DRAFT}*"]
# The report depends on these, and git keeps no empty folder.
FOLDERS = ["data/fits", "reports/evaluations", "reports/metrics"]

CODE_DEPENDENCIES = re.compile(r"(?m)(^ *- )\$\{code\}/\S+\n(?:\1\$\{code\}/\S+\n)*")
EVALUATION = re.compile(r"(?m)^( +)metrics:\n( *- )reports/evaluations/.*\n")
EVALUATED = "reports/evaluated/${key}.csv: {template: confusion_normalized, x: predicted, y: label}"
STAGE = re.compile(r"cmd: affetto stage (\w+)")


def make_workspace(directory: Path) -> bool:
    """True if it made a first commit, which it does only in a repository of its own making."""

    root = directory.expanduser().absolute()
    workspace = Workspace(root)
    report = [workspace.relative(output.path) for output in stage_outputs(workspace, "report", "")]
    for name in ("dvc.yaml", "dvc.lock", "params.yaml", ".dvc", STAMPS, *report):
        if os.path.lexists(root / name):
            raise UserError(
                f"{directory} already has {name}, which affetto would write. "
                "Move it, or choose another folder."
            )
    for folder in FOLDERS:
        refuse_links(workspace, root / folder)
    new = not (root / ".git").exists()
    root.mkdir(parents=True, exist_ok=True)
    if new:
        subprocess.run(["git", "init", "--quiet", "--initial-branch=main"], cwd=root, check=True)
    dvc.start(root)
    shutil.copyfile(PIPELINE, root / "dvc.yaml")
    shutil.copyfile(SKELETON, root / "params.yaml")
    write_ignores(root)
    for folder in FOLDERS:
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / ".gitkeep").touch()
    write_stamps(workspace)
    own = [STAMPS, ".dvc", ".dvcignore", ".gitignore", "dvc.yaml", "params.yaml"]
    own += [f"{folder}/.gitkeep" for folder in FOLDERS]
    steps = (["git", "add", *own], ["git", "commit", "-m", "Start an affetto workspace"])
    return new and all(
        subprocess.run(step, cwd=root, capture_output=True).returncode == 0 for step in steps
    )


def write_ignores(root: Path) -> None:

    add_lines(root / ".gitignore", IGNORED)
    add_lines(root / ".dvcignore", list(OS_FILES))


def workspace_format(workspace: Workspace) -> int:

    stamp = workspace.root / STAMPS / "workspace"
    found = int(stamp.read_text().split()[-1]) if stamp.exists() else 1
    check_format("workspace", workspace.root, found, FORMAT)
    return found


def upgrade_workspace(workspace: Workspace) -> None:

    if workspace_format(workspace) == 1 or "${code}" in (workspace.root / "dvc.yaml").read_text():
        _from_format_1(workspace)
    write_stamps(workspace)


def _from_format_1(workspace: Workspace) -> None:
    """Its stages depended on source files. The user's own stages and comments stay."""

    path = workspace.root / "dvc.yaml"
    before = path.read_text(encoding="utf-8")
    head, *parts = re.split(r"(?m)^(?= +cmd: )", before)
    for number, part in enumerate(parts):
        if (found := STAGE.match(part.lstrip())) and (stage := definitions().get(found[1])):
            deps = stage.get("do", stage).get("deps", [])
            stamp = "".join(dep for dep in deps if dep.startswith(STAMPS))
            parts[number] = CODE_DEPENDENCIES.sub(rf"\g<1>{stamp}\n", part)
            if found[1] == "evaluate" and "plots:" not in part.partition("\n\n")[0]:
                parts[number] = EVALUATION.sub(rf"\g<0>\1plots:\n\2{EVALUATED}\n", parts[number])
            if found[1] == "prepare":
                parts[number] = re.sub(
                    r'(?m)^( +)outs: \["(data/clips/\$\{key\})"\]',
                    r"\1outs:\n\1  - \2: {persist: true}",
                    parts[number],
                )
    if (after := "".join([head, *parts])) == before:
        return
    write_text(path, after)
    config = workspace.root / ".dvc" / "config"
    write_text(config, config.read_text().replace("hardlink,copy", COPIES))
    write_ignores(workspace.root)
    if "${code}" not in after:
        for stamp_path in sorted((workspace.root / ".code").glob("**/*"), reverse=True):
            if stamp_path.is_file() and re.fullmatch(rb"\w{16}\n", stamp_path.read_bytes()):
                stamp_path.unlink()
    print("The workspace was upgraded. Commit the changes to its files.", file=sys.stderr)


def unshare(workspace: Workspace) -> None:
    """Part the workspace's files from DVC's cache, to which format 1 linked them.

    The setting is local to this machine, so it also holds when an old commit is checked out.
    """
    if (done := workspace.state / "unshared").exists():
        return

    with dvc.repository(workspace) as repo:
        links = ",".join(repo.config["cache"].get("type") or [dvc.COPIES])
        chosen = links not in ("hardlink,copy", dvc.COPIES)
        if not chosen:
            with repo.config.edit("local") as config:
                config["cache"]["type"] = dvc.COPIES
    cache = [] if chosen else dvc.cache_folder(workspace).glob("*/*")
    linked = {path.stat().st_ino: path for path in cache if path.stat().st_nlink > 1}
    tops = ("data", "models", "reports", ".affetto/replaced") if linked else ()
    for file in [file for top in tops for file in (workspace.root / top).rglob("*")]:
        if (entry := linked.get(file.lstat().st_ino)) and entry.exists() and file.samefile(entry):
            _break_link(workspace, file, entry)
    done.touch()


def _break_link(workspace: Workspace, file: Path, entry: Path) -> None:
    with atomic_write(file) as draft:
        shutil.copyfile(file, draft)
    if file_hash(file) != entry.parent.name + entry.name:
        remove(entry)
        print(
            f"{workspace.relative(file)} was edited in place, which also changed its version in "
            "DVC's cache. The edit is kept. Only `dvc pull` can bring the earlier version back.",
            file=sys.stderr,
        )
