import subprocess
import sys
from pathlib import Path

import pytest
from team_parts import program

pytestmark = pytest.mark.team

WORKFLOWS = sorted((Path(__file__).parents[2] / ".github/workflows").glob("*.yml"))


@pytest.mark.parametrize("linter", [["actionlint"], ["zizmor", "--offline"]], ids=lambda x: x[0])
def test_the_workflows_are_valid_and_safe(linter):
    name, *options = linter
    tool = program(name, "install it from conda-forge", Path(sys.executable).parent)
    done = subprocess.run([tool, *options, *WORKFLOWS], capture_output=True, text=True)
    assert WORKFLOWS
    assert done.returncode == 0, done.stdout + done.stderr
