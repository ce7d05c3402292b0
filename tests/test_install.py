"""affetto as a package, away from its checkout."""

import subprocess
import sys
from pathlib import Path

import pytest
from team_work import Desk, record

from affetto.files import read_json

CHECKOUT = Path(__file__).parents[1]


def wheel(folder):
    build = [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT]
    subprocess.run(build, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize(
    "source", [wheel, lambda _: f"git+{CHECKOUT.as_uri()}"], ids=["wheel", "git"]
)
def test_an_installed_affetto_runs_the_same_pipeline_and_notices_an_upgrade(source, tmp_path):
    site = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", site]
    subprocess.run([*install, source(tmp_path)], check=True, capture_output=True)
    Desk(tmp_path, {"PYTHONPATH": str(site)}).run("affetto", "init", "own")
    desk = Desk(tmp_path / "own", {"PYTHONPATH": str(site)})
    desk.run("affetto", "add", "voices", record(tmp_path / "recordings", speakers=4, takes=1))
    desk.run("affetto", "run", "compare-svm")
    assert read_json(desk.workspace.metrics("compare-svm-voices"))["uar"] > 0.3
    assert (desk.root / "dvc.yaml").read_text() == (CHECKOUT / "dvc.yaml").read_text()

    with (site / "affetto" / "stages" / "report.py").open("a") as code:
        code.write("print('upgraded')\n")
    said = desk.run("affetto", "run")
    assert "upgraded" in said
    assert said.count("Running stage") == 1
