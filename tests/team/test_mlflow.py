import base64
import shutil

import pytest
import requests
from playwright.sync_api import sync_playwright
from team_parts import HOST, answers, free_ports, kill, listening, until

from affetto.files import remove

pytestmark = pytest.mark.team


@pytest.fixture(scope="module")
def swept(undisturbed, copy):
    desk = copy(undisturbed)
    desk.run("git", "config", "user.name", "test")
    desk.run("git", "config", "user.email", "t@t.invalid")
    desk.set(evaluations={})
    desk.run("affetto", "run")
    desk.run("git", "add", "--all")
    desk.run("git", "commit", "--message", "Run")
    desk.run("dvc", "exp", "run", "--queue", "-S", "experiments.cnn.model.epochs=1,2")
    desk.run("dvc", "exp", "run", "--run-all")
    return desk


def trials(desk):
    return sorted(
        (run.data.params["model.epochs"], "trial" in run.data.tags, run.info.status)
        for run in desk.runs()
    )


def test_every_queued_trial_shows_and_comes_back_after_the_database_is_lost(swept, copy):
    expected = [("1", True, "FINISHED"), ("2", True, "FINISHED"), ("4", False, "FINISHED")]
    assert trials(swept) == expected
    desk = copy(swept)
    remove(desk.root / "mlflow.db")
    for _ in range(2):
        desk.run("affetto", "sync")
    assert trials(desk) == expected


@pytest.mark.skipif(not shutil.which("chromium"), reason="it needs Chromium")
def test_the_ui_opens_on_the_scores_and_compares_runs(swept):
    (port,) = free_ports(1)
    server = swept.start("affetto", "ui", "--port", port)
    try:
        address = next(word for word in server.stdout.readline().split() if "://" in word)
        until(lambda: answers(address), "the UI started", server)
        assert listening(server) == {HOST}
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1800, "height": 1000})
            page.set_default_timeout(120_000)
            page.goto(address)
            page.get_by_role("columnheader", name="macro_f1").first.wait_for()
            page.get_by_text("3 matching runs").wait_for()
            page.locator(".ag-header-select-all input:visible").check()
            page.get_by_role("button", name="Compare", exact=True).click()
            page.get_by_text("Comparing 3 Runs").wait_for()
            epochs = page.get_by_role("row", name="model.epochs").get_by_role("cell")
            assert sorted(epochs.all_inner_texts()) == ["1", "2", "4"]
    finally:
        kill(server)


def test_mlflow_serves_the_logged_model_with_the_bundles_own_answers(undisturbed):
    (run,), (port,) = undisturbed.runs(), free_ports(1)
    desk = undisturbed.given(MLFLOW_TRACKING_URI=f"sqlite:///{undisturbed.root}/mlflow.db")
    clip = min(desk.workspace.raw("voices").rglob("*.wav"))
    own = desk.predict(clip, "--model", "cnn")
    model = f"models:/{run.outputs.model_outputs[0].model_id}"
    command = ["mlflow", "models", "serve", "--env-manager", "local", "-h", HOST, "-p", port]
    server = desk.start(*command, "-m", model)
    try:
        until(lambda: answers(f"http://{HOST}:{port}/ping"), "the model was served", server)
        rows = [{"audio": base64.b64encode(x).decode()} for x in (clip.read_bytes(), b"text")]
        answer = requests.post(
            f"http://{HOST}:{port}/invocations", json={"dataframe_records": rows}
        )
    finally:
        kill(server)
    heard, bad = answer.json()["predictions"]
    assert heard["emotion"] == own["emotion"]
    assert heard["p_anger"] == pytest.approx(own["probabilities"]["anger"], abs=1e-4)
    assert bad["emotion"] is None
    assert "not audio" in bad["error"]
