import subprocess

import pytest
from dvc.repo import Repo
from made_results import make_evaluation, make_result, make_workspace
from team_parts import free_ports

from affetto.commands.offer import Offer
from affetto.commands.promote import offer
from affetto.commands.sync import sync_workspace
from affetto.errors import UserError
from affetto.files import read_json, remove, write_json
from affetto.tracking.git import git
from affetto.tracking.lineage import champion_lineage, version_lineage
from affetto.tracking.promotion import roll_back
from affetto.tracking.store import opened, tracking_uri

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
    with opened(workspace) as store:
        return store.client.get_model_version_by_alias("affetto", "champion").tags["experiment"]


def test_every_candidate_is_registered_and_only_a_better_one_is_served(workspace, capsys):
    for name in ("fair", "poor", "fair"):
        offer(workspace, name)
    offer(workspace, "best", dry_run=True)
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
        offer(workspace, name)
    for name in ("good", "fair"):
        roll_back(workspace)
        assert serving(workspace) == aliased(workspace) == name
    with pytest.raises(UserError, match="first champion"):
        roll_back(workspace)
    assert "rolled back" in Offer.of(workspace, "best").reasons[0]
    assert Offer.of(workspace, "best", by_hand=True).passed
    make_workspace(workspace.root, [make_result("best", SCORES["best"], code="edited")])
    assert "rolled back" in Offer.of(workspace, "best").reasons[0]


def test_the_former_champion_outlives_a_cleaned_cache(workspace):
    offer(workspace, "fair")
    offer(workspace, "good")
    with Repo() as repo:
        repo.gc(workspace=True, force=True)
    for folder in ("champion", "previous", "fair"):
        remove(workspace.bundle(folder))
    roll_back(workspace)
    assert serving(workspace) == "fair"


def test_a_champion_that_cannot_be_fetched_is_not_taken_for_none(workspace):
    offer(workspace, "good")
    remove(workspace.bundle("champion"))
    remove(workspace.root / ".dvc/cache")
    with pytest.raises(UserError, match="dvc push"):
        offer(workspace, "poor")


def test_a_demo_never_replaces_a_real_model_or_holds_its_place(workspace):
    offer(workspace, "toy")
    offer(workspace, "poor")
    assert serving(workspace) == aliased(workspace) == "poor"
    assert "demo" in Offer.of(workspace, "toy").reasons[0]


def test_a_clone_that_is_behind_leaves_a_shared_alias_alone(workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri(workspace))
    offer(workspace, "fair")
    offer(workspace, "good")
    remove(workspace.bundle("champion"))
    workspace.bundle("previous").rename(workspace.bundle("champion"))
    assert sync_workspace(workspace)
    assert aliased(workspace) == "good"


def test_a_promotion_without_mlflow_is_mirrored_by_the_next_sync(workspace, monkeypatch):
    shared = tracking_uri(workspace)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", shared)
    offer(workspace, "fair")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_ports(1)[0]}")
    offer(workspace, "good")
    assert serving(workspace) == "good"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", shared)
    assert sync_workspace(workspace)
    assert aliased(workspace) == "good"


def test_a_champion_of_a_newer_format_is_refused_by_name(workspace):
    write_json(workspace.bundle("champion") / "lineage.json", {"format": 99})
    with Repo() as repo:
        repo.add("models/champion")
    with pytest.raises(UserError, match="champion has format 99"):
        offer(workspace, "best")
