"""The manual's commands and programs, run as they are written, on real speech.

The checkout is a workspace that has trained on a slice of RAVDESS, and the encoders are small.
"""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import nbformat
import pytest
from made_home import make_corpora, make_encoders, make_recordings, put
from nbclient import NotebookClient
from recordings import ANGRY, clip
from ruamel.yaml import YAML
from team_work import IDENTITY, Desk, new_workspace
from typer.main import get_command

from affetto.cli import app
from affetto.features.excerpts import user_cache
from affetto.recipes import PRESETS

CHECKOUT = Path(__file__).parents[1]
ORDER = "corpora experiments mlflow prediction serving python results papers teams"
PAGES = ["README.md", *(f"docs/{name}.md" for name in ORDER.split())]
EVERY_PAGE = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
# Commands that are only checked for their targets, options and presets, and why.
NOT_RUN = {
    "make test": "it is running",
    "dvc exp run": "test_pipeline.py runs a queued trial",
    "make general": "it needs eight corpora",
    "make demo": "test_pipeline.py runs the demo",
    "pip install": "test_install.py installs affetto",
    "make papers|affetto arff": "cli/test_papers.py runs a part of their half hour",
    "make bench|python benchmarks|affetto run .*(whisper-large|cross-corpus)": "they take too long",
    r"sudo|weed|ray|RAY_|MLFLOW_\S+ mlflow server|python -c .*boto3": "`make test-team` has those",
}
SERVERS = {"affetto ui": 5000, "affetto serve": 8000}


def blocks(page, languages):
    return re.findall(rf"(?ms)^```({languages})\n(.*?)^```", (CHECKOUT / page).read_text())


def script(block):
    """With free ports, and with a server left running once it answers, as in another terminal."""
    lines = []
    for line in re.sub(r"\\\n| +# .*", "", block).splitlines():
        if port := SERVERS.get(line):
            wait = f"curl --retry 60 --retry-delay 1 --retry-connrefused 127.0.0.1:{port}/health"
            lines += [f"{line} --port {port} &", wait]
        elif not re.match("|".join(NOT_RUN), line):
            lines.append(line)
    text = "\n".join(lines)
    for port in ("5000", "5001", "8000"):
        with socket.create_server(("127.0.0.1", 0)) as free:
            text = re.sub(rf"\b{port}\b", str(free.getsockname()[1]), text)
    return text


def follow(desk, language, block):
    shell = ["bash", "-eux", "-o", "pipefail", "-c", script(block)]
    command = [sys.executable, "-c", block] if language == "python" else shell
    with (log := desk.root.parent / "said.txt").open("w") as said:
        process = desk.start(*command, stdout=said, stdin=subprocess.DEVNULL, process_group=0)
        try:
            assert process.wait(timeout=600) == 0, log.read_text()[-4000:]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return log.read_text()


@pytest.fixture(scope="module")
def settings(corpora, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    make_corpora(corpora, home)
    make_encoders(home / "encoders")
    put(clip(corpora, ANGRY), home / "new.wav")
    (home / ".curlrc").write_text("fail\nsilent\nshow-error\nnoproxy = 127.0.0.1\n")
    hub = {"HF_HUB_CACHE": str(home / "encoders"), "HF_HUB_OFFLINE": "1"}
    hub["XDG_CACHE_HOME"] = str(user_cache().parent)  # the built-in models are the real ones
    return {"HOME": str(home), "CURL_HOME": str(home), "MAKEFLAGS": ""} | hub | IDENTITY


@pytest.fixture(scope="module")
def checkout(trained, corpora, settings):
    root = shutil.copytree(trained.root, Path(settings["HOME"], "affetto"))
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy2(CHECKOUT / name, root)
    (root / ".venv").mkdir()
    (root / ".venv/bin").symlink_to(Path(sys.executable).parent)
    (root / ".venv/installed-dev").touch()
    (root / ".venv/.gitignore").write_text("*")
    (root / "path").symlink_to(corpora / "ravdess")
    make_recordings(clip(corpora, ANGRY), root)
    desk = Desk(root, settings)
    desk.run("git", "add", "--all")
    desk.run("git", "commit", "-m", "Train")
    return desk


def test_a_newcomer_can_follow_the_pages_in_order(checkout):
    said = {
        page: "".join(follow(checkout, *block) for block in blocks(page, "sh|python"))
        for page in PAGES
    }
    assert re.search(r"recording.m4a +anger", said["README.md"].partition("make")[0])
    assert "Promoted: whisper is the champion." in said["README.md"]
    assert (checkout.root.parent / "emotions/models/whisper-calls/bundle.json").exists()
    assert checkout.workspace.metrics("whisper-base").exists()
    assert re.search(r'"predictions": \[\{"emotion": "\w+"', said["docs/mlflow.md"])
    assert '"segments":[{"start"' in said["docs/serving.md"]
    assert (checkout.root / "timelines/interview.emotions.png").exists()


def test_the_tutorial_ends_with_a_served_champion(settings):
    desk = Desk(Path(settings["HOME"]), settings)
    said = "".join(follow(desk, *block) for block in blocks("docs/tutorial.md", "sh"))
    assert "whisper-base-acted is the champion" in said
    assert re.search(r'"file":"new.wav","emotion":"\w+"', said)


def test_the_notebook_runs_and_holds_no_stored_output(settings, monkeypatch, tmp_path):
    notebook = nbformat.read(CHECKOUT / "docs/notebook.ipynb", 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    shown = json.dumps([cell.get("outputs") for cell in notebook.cells])
    assert re.search(r"whisper-base: UAR [\d.]+% \(.*?\), on 18 clips", shown)
    assert "image/png" in shown and not list(tmp_path.iterdir())


def test_a_reader_a_feature_set_and_a_network_each_take_a_file_and_a_line(settings, tmp_path):
    package = shutil.copytree(CHECKOUT / "src/affetto", tmp_path / "src/affetto")
    desk = new_workspace(tmp_path / "own", settings | {"PYTHONPATH": str(package.parent)})
    for language, block in blocks("docs/architecture.md", "python|yaml|sh"):
        if language == "python":
            file, line = re.match(r"# (\S+), with (.*)", block).groups()
            (package / file).write_text(block)
            kinds = (package / file).with_name("__init__.py")
            kinds.write_text(kinds.read_text().replace("KINDS = {", f"KINDS = {{{line},"))
        elif language == "yaml":
            desk.set(**YAML().load(block))
        else:
            said = follow(desk, language, block)
    assert re.search(r"recurrent: [\d.]+% UAR", said)
    assert len(re.findall(r"█·* +\d+%", said)) == 18


@pytest.mark.parametrize("page", EVERY_PAGE, ids=lambda page: page.name)
def test_every_command_that_a_page_names_exists_with_its_options(page):
    commands, targets = get_command(app).commands, (CHECKOUT / "Makefile").read_text()
    named = re.findall(r"(?m)(?:^|`|\| )(make|affetto|python) ([^`#|\n]*)", code_in(page))
    for program, rest in named:
        first, *others = shlex.split(re.sub(r"[][]", "", rest))
        if program == "make":
            assert f"\n{first}:" in targets
        elif program == "python":
            assert first == "-c" or (CHECKOUT / first).exists()
        elif first != "--help":
            known = {x for own in commands[first].params for x in own.opts + own.secondary_opts}
            assert {word for word in others if word.startswith("--")} <= known, rest
            if first == "run":
                presets = re.findall(r"\b[a-z][\w-]*", rest.partition("--")[0])[1:]
                assert set(presets) <= set(PRESETS), rest


def code_in(page):
    inline = re.findall(r"`([^`\n]+)`", page.read_text())
    return "\n".join([*inline, *(block for _, block in blocks(page, "sh"))])


@pytest.mark.parametrize("page", EVERY_PAGE, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
