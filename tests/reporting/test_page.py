import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from made_results import make_evaluation, make_result, make_workspace
from playwright.sync_api import sync_playwright

from affetto.evaluation.metrics import compute_metrics
from affetto.files import write_text
from affetto.pipeline import stages
from affetto.pipeline.results import read_results
from affetto.reporting import summary
from affetto.reporting.figures import short_names
from affetto.reporting.formatting import comparable
from affetto.reporting.page import report_page
from affetto.reporting.tables import print_rows, result_rows

MARKUP = "<img src=x onerror=alert(1)>$x^$"
OVERFLOWING = "all => all.filter(e => e.scrollWidth > e.clientWidth).length"
LONG = "call-centre-north/participant_"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    best = make_result("best", 0.8)
    partial = make_result("partial", 1, parameters={"model": {}, "split": {"tested": 5}})
    results = [
        make_result("plain", 0.6),
        best,
        replace(
            partial, predictions=partial.predictions.assign(speaker=lambda t: LONG + t["speaker"])
        ),
        make_result("leaky", 0.9, protocol="leaky-augment-first"),
        make_result("odd", classes=[MARKUP, "悲しみ"], origins=[{"name": MARKUP, "demo": True}]),
    ]
    adaptation = {"mixed": {"uar": 0.987}, "one-emotion": {"uar": 0.5}}
    evaluations = {
        "robust": make_evaluation(
            best,
            conditions=["clean", "noise", "telephone", "room", "quiet", "padded"],
            adaptation=adaptation,
        ),
        "abroad": make_evaluation(best, "nemo"),
    }
    root = tmp_path_factory.mktemp("report")
    make_workspace(root, [make_result("removed")])
    workspace = make_workspace(root, results, evaluations)
    stages.report(workspace)
    return workspace


def test_the_same_results_give_the_same_report(workspace):
    first = (workspace.reports / "index.html").read_bytes()
    stages.report(workspace)
    assert (workspace.reports / "index.html").read_bytes() == first


def test_the_report_goes_by_params_and_not_by_files_left_behind(workspace):
    assert "removed" not in (workspace.reports / "index.html").read_text()
    assert {path.stem for path in workspace.reports.glob("cards/*")} == {
        "best",
        "plain",
        "leaky",
        "odd",
        "partial",
    }


def test_a_figure_carries_its_caveats(workspace, capsys):
    assert "leaky protocol" in (workspace.reports / "figures/leaky-curves.svg").read_text()
    assert "demo" in (workspace.reports / "figures/odd-confusion.svg").read_text()
    print_rows(result_rows(read_results(workspace)))
    shown = capsys.readouterr().out
    assert (
        shown.index("best") < shown.index("plain") < shown.index("partial") < shown.index("leaky")
    )
    assert "demo" in shown
    assert "tested on only 5" in shown
    assert "test fold" in (workspace.reports / "figures/best-curves.svg").read_text()


def test_experiments_on_other_clips_are_not_ranked_together():
    results = [make_result("a", 0.6), make_result("b"), make_result("c", 0.9, speakers=range(8))]
    assert [[result.name for result in group] for group in comparable(results)] == [
        ["c"],
        ["b", "a"],
    ]


def test_long_class_names_stay_apart_in_a_figure():
    names = [
        "female-positive",
        "female-negative",
        "customer is a bit upset",
        "customer is very upset",
    ]
    assert len(set(short_names(names))) == 4


def test_a_matrix_gives_counts(workspace):
    picture = (workspace.reports / "figures/best-confusion.svg").read_text()
    assert [picture.count(f">{text}<") for text in ("96", "24", "80%")] == [4, 4, 4]


def test_a_lead_that_the_speakers_do_not_share_may_be_luck():
    uneven = make_result("uneven", lambda row: 1 if row["number"] < 7 else 0.4)
    even, weak = make_result("even", 0.7), make_result("weak", 0.3)
    lucky, sure = summary.leader([uneven, even, weak]), summary.leader([even, weak])
    assert "uneven leads with a UAR of 75.0%" in lucky
    assert "5.0 points ahead of even. That may be luck: paired over 12 speakers" in lucky
    assert "weak" not in lucky
    assert "40.0 points ahead of weak. That is unlikely to be luck" in sure
    assert "ties with" in summary.leader([even, make_result("twin", 0.7)])
    assert "leads" not in summary.leader([even])


def test_a_score_says_which_clips_were_trained_and_tested_on(tmp_path):
    split = {"train_on": {"language": ["DK"]}, "test_on": {"language": ["EN"]}}
    result = make_result(speakers=[1, 2], parameters={"model": {}, "split": split})
    page = report_page([result], {}, {}, tmp_path)
    assert "<h3>voices (language EN)" in page
    assert "model (trained on language DK) has a UAR" in page


def test_the_weakest_speaker_and_the_commonest_confusion_are_named():
    result = make_result(right=lambda row: 1 - 0.8 * (row["number"] == 3) * (row["label"] < "b"))
    stray = result.predictions.head(1).assign(speaker="once", label="neutral")
    result = replace(result, predictions=pd.concat([result.predictions, stray]))
    assert "is 003, with a UAR of 80.0% on 40 clips." in summary.weakest_speaker(result)
    assert "anger taken for sadness, in 8 of its 120" in summary.commonest_confusion(result)
    perfect = make_result(right=1)
    assert "No speaker is weaker" in summary.weakest_speaker(perfect)
    assert "confuses nothing" in summary.commonest_confusion(perfect)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("it needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


def test_the_champion_that_the_report_names_follows_its_folder(workspace, browser):
    page, script = browser.new_page(), workspace.bundle("champion") / summary.CHAMPION_SCRIPT
    plain = next(result for result in read_results(workspace) if result.name == "plain")
    earlier = make_result("best", 0.5, origins=[{"name": MARKUP}])

    def told():
        page.goto((workspace.reports / "index.html").as_uri())
        return page.inner_text("#champion")

    assert "no record of a champion" in told()
    write_text(script, summary.champion_script(plain))
    assert re.search(r"is plain, with a UAR of 60.0% .* on voices.$", told())
    write_text(script, summary.champion_script(earlier, forced=True))
    assert f"{MARKUP}. It was promoted against the gate. That run is not among" in told()


def test_the_report_stays_short_with_500_speakers_and_20_evaluations(browser, tmp_path):
    result = make_result(speakers=range(500), classes=["anger", "neutral", MARKUP])
    rows = result.predictions.assign(corpus=lambda t: "c" + t["fold"].astype(str), room=MARKUP)
    result = replace(result, predictions=rows, metrics=compute_metrics(rows, ["room"]))
    counts = {"anger": {"anger": 4321, MARKUP: 7}}
    small = make_result(classes=result.provenance.classes)
    evaluations = {f"e{n}": make_evaluation(small, f"far{n}", confusion=counts) for n in range(20)}
    write_text(path := tmp_path / "large.html", report_page([result], evaluations, {}, tmp_path))
    page = browser.new_page(viewport={"width": 1100, "height": 800})
    page.goto(path.as_uri())

    assert page.locator(".bars li:visible").count() < 20
    assert page.evaluate("document.documentElement.scrollHeight") < 7000
    assert page.eval_on_selector_all(".scroll", OVERFLOWING) == 0
    assert page.locator("#outside .matrix tbody tr:visible").count() == 21
    assert page.locator("#experiments .matrix tbody th").all_inner_texts() == ["c0", "c1", "c2"]
    assert f"{MARKUP}\t70.0\t69." in page.inner_text("#experiments details:has-text('by room')")
    page.click(".evaluation summary")
    assert "anger\t4321\t7\t4328" in page.inner_text(".evaluation")


def test_the_page_stands_alone_in_a_browser_and_shows_names_as_text(workspace, browser, tmp_path):
    alone = shutil.copy(workspace.reports / "index.html", tmp_path / "alone.html")
    page, asked = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(alone.as_uri())

    assert asked == [alone.as_uri()]
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 10
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert MARKUP in page.inner_text("#data")
    assert "best leads with a UAR of 80.0%" in page.inner_text("main > :first-child")
    assert "80.0" in page.inner_text("#comparison tr.best")
    assert "leaky protocol" in page.inner_text("#comparison tr:has-text('90.0')")
    assert "Tested on nemo" in page.inner_text("#outside")
    assert "47.5" in page.inner_text("#robustness")
    assert "98.7" in page.inner_text("#adaptation")
    assert "98.7" not in page.inner_text("#comparison")
    assert "anger is not tested" in page.inner_text("#audit")
    assert page.locator("#comparison tr.best").count() == 1

    assert page.eval_on_selector_all(".bars span", OVERFLOWING) == 0
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})
    assert page.eval_on_selector_all(".scroll", OVERFLOWING) == 0
    assert page.eval_on_selector(".bars i", "e => getComputedStyle(e).printColorAdjust") == "exact"
