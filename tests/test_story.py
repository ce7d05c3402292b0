from team_work import Team, play_story


def test_a_team_promotes_refuses_and_rolls_back_with_only_git_and_a_dvc_remote(tmp_path):
    play_story(Team(tmp_path, tmp_path / "remote"))
