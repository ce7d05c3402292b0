import json
import subprocess

import pytest
from dvc.repo import Repo
from made_results import make_evaluation, make_result, make_workspace
from team_parts import free_ports

from affetto.cli.mlops import promote_candidate
from affetto.errors import UserError
from affetto.files import read_json, remove, write_json
from affetto.mlops.champion import load_champion, read_lineage
from affetto.mlops.ci import compared
from affetto.mlops.lineage import champion_lineage, version_lineage
from affetto.mlops.promotion import Promotion, roll_back
from affetto.mlops.store import open_store, tracking_uri
from affetto.mlops.sync import sync_workspace
from affetto.pipeline.git import git
from affetto.reporting.tables import changes

SCORES = {"fair": 0.6, "poor": 0.5, "good": 0.7, "best": 0.8}


@pytest.fixture(scope="module")
def results():
    return [
        *(make_result(name, right) for name, right in SCORES.items()),
        make_result("toy", 0.9, demo=True),
    ]


@pytest.fixture
def workspace(root, results, monkeypatch):
    workspace = make_workspace(root, results, {"abroad": make_evaluation(results[0], "nemo")})
    monkeypatch.chdir(root)
    subprocess.run(["git", "init", "-q"], check=True)
    Repo.init().close()
    git(workspace, "add", "params.yaml", "dvc.yaml")
    git(
        workspace, "-c", "user.name=test", "-c", "user.email=test@test.invalid", "commit", "-mStart"
    )
    return workspace


def serving(workspace):
    return read_json(workspace.bundle("champion") / "bundle.json")["experiment"]


def aliased(workspace):
    with open_store(workspace) as store:
        return store.client.get_model_version_by_alias("affetto", "champion").tags["experiment"]


def versions(workspace):
    with open_store(workspace) as store:
        return store.client.search_model_versions()


def verdicts(workspace):
    return {found.tags["experiment"]: found.tags["verdict"] for found in versions(workspace)}


def test_every_candidate_is_registered_and_only_a_better_one_is_served(workspace, capsys):
    for name in ("fair", "poor", "fair"):
        promote_candidate(workspace, name)
    promote_candidate(workspace, "best", dry_run=True)
    verdicts = [line for line in capsys.readouterr().out.splitlines() if ": " in line]
    assert [line.split(":")[0] for line in verdicts] == [
        "Promoted",
        "Refused",
        "Unchanged",
        "Passed",
    ]
    assert serving(workspace) == aliased(workspace) == "fair"
    assert "on nemo" in (workspace.bundle("champion") / "README.md").read_text()

    commit = git(workspace, "rev-parse", "HEAD")
    for fact in (
        "poor",
        "refused",
        f"{commit}\n",
        "model.variant: poor",
        "hash.clips",
        "no better",
    ):
        assert fact in version_lineage(workspace, 2)
    assert commit in champion_lineage(workspace)
    with pytest.raises(UserError, match=r"no version 3\. It has: 1, 2\."):
        version_lineage(workspace, 3)


def test_rollback_goes_back_champion_by_champion(workspace):
    for name in ("fair", "good", "best"):
        promote_candidate(workspace, name)
    for name in ("good", "fair"):
        roll_back(workspace)
        assert serving(workspace) == aliased(workspace) == name
        assert f"is {name}," in (workspace.bundle("champion") / "report.js").read_text()
    with pytest.raises(UserError, match="first champion"):
        roll_back(workspace)
    assert verdicts(workspace) == {"fair": "promoted", "good": "rolled back", "best": "rolled back"}
    assert "rolled back" in Promotion.of(workspace, "best").reasons[0]
    assert Promotion.of(workspace, "best", by_hand=True).passed
    make_workspace(workspace.root, [make_result("best", SCORES["best"], code="edited")])
    assert "rolled back" in Promotion.of(workspace, "best").reasons[0]


def test_the_former_champion_outlives_a_cleaned_cache(workspace):
    promote_candidate(workspace, "fair")
    promote_candidate(workspace, "good")
    with Repo() as repo:
        repo.gc(workspace=True, force=True)
    for folder in ("champion", "previous", "fair"):
        remove(workspace.bundle(folder))
    roll_back(workspace)
    assert serving(workspace) == "fair"


def test_a_champion_that_cannot_be_fetched_is_not_taken_for_none(workspace):
    promote_candidate(workspace, "good")
    remove(workspace.bundle("champion"))
    remove(workspace.root / ".dvc/cache")
    with pytest.raises(UserError, match="dvc push"):
        promote_candidate(workspace, "poor")


def test_a_demo_never_replaces_a_real_model_or_holds_its_place(workspace):
    promote_candidate(workspace, "toy")
    promote_candidate(workspace, "poor")
    assert serving(workspace) == aliased(workspace) == "poor"
    assert "demo" in Promotion.of(workspace, "toy").reasons[0]


def test_a_clone_that_is_behind_leaves_a_shared_alias_alone(workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(workspace))
    promote_candidate(workspace, "fair")
    promote_candidate(workspace, "good")
    remove(workspace.bundle("champion"))
    workspace.bundle("previous").rename(workspace.bundle("champion"))
    assert sync_workspace(workspace)
    assert aliased(workspace) == "good"


def test_a_promotion_without_mlflow_is_mirrored_by_the_next_sync(workspace, monkeypatch):
    shared = tracking_uri(workspace)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", shared)
    promote_candidate(workspace, "fair")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_ports(1)[0]}")
    promote_candidate(workspace, "good")
    assert serving(workspace) == "good"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", shared)
    assert sync_workspace(workspace)
    assert aliased(workspace) == "good"


def test_a_champion_of_a_newer_format_is_refused_by_name(workspace):
    write_json(workspace.bundle("champion") / "lineage.json", {"format": 99})
    with Repo() as repo:
        repo.add("models/champion")
    with pytest.raises(UserError, match="champion has format 99"):
        promote_candidate(workspace, "best")


def test_force_overrules_the_gate_and_is_recorded_everywhere(workspace, capsys):
    promote_candidate(workspace, "good", by_hand=True, force=True)
    assert "orce" not in champion_lineage(workspace) + version_lineage(workspace, 1)
    promote_candidate(workspace, "poor")
    promote_candidate(workspace, "poor", by_hand=True, force=True, dry_run=True)
    assert serving(workspace) == "good"
    promote_candidate(workspace, "poor", by_hand=True, force=True)
    assert "Forced: poor is the champion" in capsys.readouterr().out
    assert serving(workspace) == aliased(workspace) == "poor"
    assert read_lineage(workspace.bundle("champion")).forced
    assert verdicts(workspace) == {"good": "promoted", "poor": "promoted"}
    for told in (champion_lineage(workspace), version_lineage(workspace, 2)):
        assert "--force" in told
        assert "no better" in told


def test_force_cannot_serve_what_has_no_bundle(workspace):
    leaky = make_result("leaky", protocol="leaky-augment-first")
    make_workspace(workspace.root, [leaky, make_result("bare")])
    for name in ("leaky", "bare"):
        remove(workspace.bundle(name) / "bundle.json")
        with pytest.raises(UserError, match="no model to serve"):
            promote_candidate(workspace, name, by_hand=True, force=True)
    assert load_champion(workspace) is None


def test_the_champion_stays_one_version_whatever_is_done_to_its_run(workspace):
    make_workspace(workspace.root, [make_result("fair")])
    promote_candidate(workspace, "fair")
    (version,) = versions(workspace)
    with open_store(workspace) as store:
        client, first = store.client, store.experiment_id
        model = client.get_logged_model(version.source.removeprefix("models:/"))
        client.rename_experiment(first, "ours")
    assert json.loads(model.tags["mlflow.modelVersions"]) == [{"name": "affetto", "version": "1"}]
    assert sync_workspace(workspace)
    with open_store(workspace) as store:
        assert (store.experiment_id, len(store.runs(""))) == (first, 1)
    client.delete_run(version.run_id)
    client.delete_model_version_tag("affetto", "1", "affetto.record")  # as in an earlier release
    assert sync_workspace(workspace)
    assert len(versions(workspace)) == 1


def test_any_experiment_name_gives_a_registered_model(workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", """/Users/o'neil/"calls": 100% \\ é""")
    promote_candidate(workspace, "fair")
    (version,) = versions(workspace)
    assert version.name == """Users-o'neil-"calls"- 100% \\ é"""
    assert "promoted" in version_lineage(workspace, 1)


def test_a_retrainings_tables_hold_the_champion_and_the_gates_own_figures(workspace):
    promote_candidate(workspace, "fair")
    padded = make_result("fair", lambda row: 0.4 if row.number < 12 else 1, speakers=range(24))
    make_workspace(workspace.root, [padded])
    refused, on_main = Promotion.of(workspace, "fair"), {"fair": make_result(right=0.1).metrics}
    found = compared(padded, on_main, load_champion(workspace), refused)
    tables = "\n".join(changes(list(found), "main"))
    assert not refused.passed
    assert "| fair | 60.0 | 70.0 |" in tables
    assert "on 480 clips | 60.0 | 40.0 (-20.0) |" in tables
    assert "+" not in tables


@pytest.mark.parametrize(("scored", "shown"), [("new.dir", True), ("old.dir", False)])
def test_an_earlier_models_evaluation_reaches_neither_card_nor_mlflow(workspace, scored, shown):
    fits = {"path": "data/fits/fair"}
    stages = {
        "train@fair": {"cmd": "affetto stage train fair", "outs": [fits | {"md5": "new.dir"}]},
        "evaluate@abroad": {
            "cmd": "affetto stage evaluate abroad",
            "deps": [fits | {"md5": scored}],
        },
    }
    write_json(workspace.root / "dvc.lock", {"schema": "2.0", "stages": stages})
    make_workspace(
        workspace.root, [make_result("fair")], {"abroad": read_json(workspace.evaluation("abroad"))}
    )
    promote_candidate(workspace, "fair")
    assert ("on nemo" in (workspace.bundle("champion") / "README.md").read_text()) == shown
    assert sync_workspace(workspace)
    with open_store(workspace) as store:
        (run,) = store.runs("")
    assert any("abroad" in name for name in run.data.metrics) == shown
