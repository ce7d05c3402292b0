import csv
import io
import json

import pytest
from made_results import make_result, make_workspace
from typer.testing import CliRunner

from affetto.cli import app
from affetto.data.manifest import COLUMNS, write_manifest
from affetto.reporting.export import latex

AWKWARD = ["=1+1", "a|b_$ & <i>\n\\x"]


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    good = make_result("good", lambda row: 0.7 + row["number"] % 2 / 5)
    results = [good, make_result("poor", 0.5), make_result("leak", protocol="leaky-select-first")]
    workspace = make_workspace(tmp_path, results)
    clips = good.predictions.reindex(columns=list(COLUMNS), fill_value="").assign(seconds=1)
    clips["site"] = [AWKWARD[int(speaker) % 2] for speaker in clips["speaker"]]
    write_manifest(workspace.fits("good") / "clips", clips, [])
    monkeypatch.chdir(tmp_path)


def affetto(line):
    return CliRunner().invoke(app, line.split())


def rows_of(line):
    return list(csv.DictReader(io.StringIO(affetto(f"{line} --format csv").stdout)))


def test_every_format_gives_the_same_difference():
    found = json.loads(affetto("compare poor good --format json").stdout)
    assert found["low"] < found["difference"] == pytest.approx(-0.3)
    assert found["high"] < 0 < found["p_value"] < 0.001
    assert float(rows_of("compare poor good")[0]["low"]) == pytest.approx(found["low"], abs=1e-6)
    assert "good is better" in affetto("compare poor good").stdout
    assert "| -30.0 | -36.6 to -23.4 |" in affetto("compare poor good --format markdown").stdout
    assert "& $-$30.0 &" in affetto("compare poor good --format latex").stdout


@pytest.mark.parametrize("form", ["text", "json", "markdown", "latex", "csv"])
def test_a_leaky_result_is_not_compared_in_any_format(form):
    done = affetto(f"compare good leak --format {form}")
    assert done.exit_code == 1
    assert "leak has a leaky protocol" in done.stdout
    assert "Difference" not in done.stdout


def test_the_table_ranks_like_with_like_and_carries_caveats():
    rows = rows_of("results")
    assert [(row["experiment"], row["uar"]) for row in rows] == [
        ("good", "0.8"),
        ("poor", "0.5"),
        ("leak", "0.7"),
    ]
    assert rows[0]["tested_on"] == rows[1]["tested_on"] != rows[2]["tested_on"]
    for form in ("markdown", "latex", "csv"):
        assert "leaky protocol; speakers seen" in affetto(f"results --format {form}").stdout


def test_scores_by_a_column_need_no_training_and_its_values_stay_text():
    rows = rows_of("results --by site")
    assert [(row["value"], row["uar"]) for row in rows] == [("'=1+1", "0.7"), (AWKWARD[1], "0.9")]
    done = affetto("results --by site")
    assert r"| a\|b\_$ \& \<i\> \\x |" in done.stdout
    assert 'no "site": poor, leak' in done.stderr
    escaped = r"a\textbar{}b\_\$ \& \textless{}i\textgreater{} \textbackslash{}x"
    assert escaped in affetto("results --by site --format latex").stdout
    assert latex("[a]--%") == r"{[}a]-{}-\%"


@pytest.mark.parametrize(
    ("line", "message"),
    [("compare good por", 'Did you mean "poor"'), ("results --by sight", "The columns are")],
)
def test_a_wrong_name_is_refused_with_the_right_ones(line, message):
    assert message in str(affetto(line).exception)


def test_a_column_of_empty_numbers_is_refused(tmp_path):
    assert 'No tested clip has a "start"' in str(affetto("results --by start").exception)
