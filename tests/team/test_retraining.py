import pytest
from team_github import github
from team_parts import BUCKET, s3
from team_work import GOOD, POOR, Team, record

pytestmark = pytest.mark.team


@pytest.fixture
def team(tmp_path):
    team = Team(tmp_path, tmp_path / "remote")
    assert "Promoted" in team.retrain()
    return team


def test_a_pull_request_gets_one_comment_with_its_verdict_and_promotes_nothing(team):
    tip = team.tip()
    with github() as (settings, comments):
        for features, verdict in ((POOR, "Refused"), (GOOD, "would be promoted")):
            team.change(features, "idea")
            summary = team.retrain("pull_request", "idea", **settings)
            (comment,) = comments
            assert comment["body"].endswith(summary)
            for part in (verdict, "UAR on main", "Classes that moved"):
                assert part in summary

        # A fork's run has a token that cannot write.
        fork = team.retrain("pull_request", "idea", **settings | {"GITHUB_TOKEN": "may-read"})
    assert "would be promoted" in fork
    assert "got no comment" in fork
    assert team.tip() == tip


def test_a_scheduled_run_neither_undoes_a_rollback_nor_commits_for_nothing(team):
    team.change(GOOD)
    assert "Promoted" in team.retrain()
    operator = team.clone()
    operator.run("affetto", "rollback")
    operator.push("Roll back")
    tip = team.tip()
    assert "rolled back" in team.retrain("schedule")
    assert team.tip() == tip


def test_new_recordings_and_a_new_recipe_meet_the_champions_recipe_on_equal_terms(team, tmp_path):
    developer = team.developer
    developer.run("git", "pull", "origin", "main")
    developer.run("affetto", "add", "voices", record(tmp_path / "others", seed=1))
    developer.run("dvc", "push")
    team.change(GOOD)
    summary = team.retrain()
    assert "the champion's recipe was scored on these" in summary
    assert "Promoted" in summary
    assert "On 72 shared clips" in summary


def test_a_commit_that_lands_during_the_training_loses_nothing(team):
    team.change(GOOD)
    runner = team.clone()
    (team.developer.root / "notes.txt").write_text("Unrelated.")
    team.developer.push("Add notes")
    assert "Promoted" in runner.run("affetto", "retrain")
    user = team.clone()
    user.run("dvc", "pull")
    assert user.champion().items() >= GOOD.items()
    assert (user.root / "notes.txt").exists()


def test_with_nowhere_to_keep_results_it_still_runs_and_says_so(tmp_path):
    team = Team(tmp_path)
    developer, tip = team.developer, team.tip()
    said = developer.run("affetto", "retrain")
    assert "would be promoted" in said
    assert "no DVC remote" in said

    with s3(tmp_path) as (settings, _):
        developer.run("dvc", "remote", "add", "--default", "store", f"s3://{BUCKET}/dvc")
        locked_out = developer.given(**settings | {"AWS_SECRET_ACCESS_KEY": "wrong"})
        said = locked_out.run("affetto", "retrain")
    assert "would be promoted" in said
    assert "Nothing was promoted or kept" in said
    assert team.tip() == tip
    assert not developer.workspace.bundle("champion").exists()
