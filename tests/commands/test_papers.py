"""The papers' presets, and the way from DEMoS's files to the report, on generated sound."""

import re

import numpy as np
import pytest
from made_corpora import write_sounds

from affetto.commands import arff, papers, run
from affetto.commands.init import make_workspace
from affetto.commands.presets import write_presets
from affetto.config import parse_kind
from affetto.errors import UserError
from affetto.evaluation.results import read_result
from affetto.features.compare import column_names
from affetto.models import KINDS
from affetto.reporting.papers import sections
from affetto.stages import features, prepare, split, train
from affetto.stages.check import check_params
from affetto.stages.params import read_params
from affetto.workspace import Workspace


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("RAVDESS", "")
    make_workspace(tmp_path / "papers")
    monkeypatch.chdir(tmp_path / "papers")
    return Workspace.find()


def test_without_demos_it_says_how_to_get_it_and_runs_the_rest(workspace, monkeypatch, capsys):
    ran = []
    monkeypatch.setattr(run, "run_pipeline", lambda ready: ran.append(read_params(ready)))
    papers.papers(workspace.root, None, False)
    assert "zenodo.org/records/2544829" in capsys.readouterr().out.splitlines()[-1]
    [params] = ran
    assert list(params.corpora) == ["ravdess"]
    assert len(params.experiments) == 6 + 2 * 3 * 2 * 3
    leaky = {
        name
        for name, entry in params.experiments.items()
        if params.splits[entry["split"]]["protocol"].startswith("leaky-")
    }
    assert leaky == {name for name in params.experiments if name.endswith("-paper")}


def test_every_preset_is_valid_and_only_the_published_sizes_go_unmarked(workspace):
    write_presets(workspace, ["badr", "badr-full", "badr-future", "costantini"])
    params = read_params(workspace)
    check_params(params)
    for name, entry in params.experiments.items():
        if not name.startswith("cfs-"):
            assert parse_kind(KINDS, entry["model"], name).reduced != name.endswith("-full")


def test_demos_goes_from_its_real_names_to_confusions_and_arff(workspace, corpora, tmp_path):
    if not (listing := corpora / "demos-names.txt").exists():
        pytest.skip("it needs demos-names.txt")
    names = listing.read_text()
    emotions = ["col", "dis", "gio", "pau", "rab", "sor", "tri"]
    chosen = [re.findall(rf"PR_f_\d\d_{code}\S+", names)[::4][:10] for code in emotions]
    source = write_sounds(tmp_path / "wav_DEMoS", [f"DEMOS/{name}" for name in np.ravel(chosen)])
    assert papers.write_papers(workspace, source, full=False)
    assert papers.write_papers(workspace, None, full=False)
    with pytest.raises(UserError, match="has not been built"):
        arff.arff("compare-whole-demos", tmp_path / "early.arff", None)

    name = "cfs-female-6-discretised-in-fold-demos"
    prepare.run(workspace, "demos")
    split.run(workspace, "female-6-in-fold-demos")
    features.run(workspace, "compare-whole-demos")
    train.run(workspace, name)
    result = read_result(workspace, name)
    assert set(result.record.classes) >= {"guilt"} and len(result.predictions) == 60
    [section] = sections([result], tmp_path)
    assert "86 listeners" in section and "Selected features" in section

    arff.arff("compare-whole-demos", tmp_path / "demos.arff", "female-6-in-fold-demos")
    head, data = (tmp_path / "demos.arff").read_text().split("@data\n")
    assert re.findall(r"@attribute '(.*)' numeric", head) == column_names()
    assert len(data.splitlines()) == 60 and "disgust" not in head
