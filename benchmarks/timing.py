"""What the benchmarks of whole processes share."""

import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from affetto.commands.init import make_workspace
from affetto.commands.presets import write_presets
from affetto.workspace import Workspace

CHECKOUT = Path(__file__).parents[1]
BENCH = CHECKOUT / "workspaces" / "bench"


@dataclass(frozen=True)
class Timed:
    seconds: float
    gigabytes: float  # the most that the process and its children held at once
    said: str


def timed(folder: Path, *command: object, **settings: str) -> Timed:
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    log, peak = BENCH / "last.log", 0
    with log.open("w") as output:
        start = time.perf_counter()
        process = psutil.Popen(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | {"PATH": path} | settings,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        while True:
            try:
                status = process.wait(timeout=0.25)
                break
            except psutil.TimeoutExpired:
                peak = max(peak, _resident(process))
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{command} failed:\n{log.read_text()[-3000:]}")
    return Timed(seconds, peak / 1e9, log.read_text())


def _resident(process: psutil.Process) -> int:
    try:
        return sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))
    except psutil.NoSuchProcess:
        return 0


def emptied(name: str) -> Path:
    shutil.rmtree(BENCH / name, ignore_errors=True)
    (BENCH / name).mkdir(parents=True)
    return BENCH / name


def fresh_workspace(name: str, *presets: str) -> Workspace:
    workspace = Workspace(emptied(name))
    make_workspace(workspace.root)
    if presets:
        write_presets(workspace, list(presets))
    return workspace


def publish(name: str, header: list[str], rows: list[list[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    (BENCH / f"{name}.md").write_text(table)
    print(table, flush=True)
