"""A regressor from a table with no emotion to its answers, its reports and the gate."""

import csv
import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile
import uvicorn
from fastapi.testclient import TestClient
from made_recognizers import call
from made_results import make_result
from recordings import RATE
from team_work import record

import affetto
from affetto.errors import UserError
from affetto.evaluation.concordance import rating_metrics
from affetto.inference.formats import audacity_labels
from affetto.inference.rating_formats import rating_listing
from affetto.mlops.gate import judge, same_recipe
from affetto.pipeline.params import Gate
from affetto.reporting.export import comparison_in_words, results_table
from affetto.reporting.page import report_page
from affetto.reporting.tables import Change, changes
from affetto.serving.app import create_app
from affetto.serving.guard import Limits
from affetto.serving.schema import RatedPrediction
from affetto.serving.server import configure

TARGET = "<b>arousal"
LIMITS = Limits(10, 60, 4)
LEVELS = {"anger": "1,5", "happiness": "1", "neutral": "-0,5", "sadness": "-1,5"}
QUICK = {"features": {"kind": "mfcc", "coefficients": 4}, "split": {"folds": 2}, "inner_folds": 2}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rows = affetto.Dataset.read(record(tmp_path_factory.mktemp("rated"), 6, takes=1)).frame
    table = {"file": rows["path"], "speaker": rows["speaker"], TARGET: rows["emotion"].map(LEVELS)}
    return affetto.Dataset.read(pd.DataFrame(table), "rated")


@pytest.fixture(scope="module")
def model(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "rater"
    known = data.where(speaker=list(data.frame["speaker"].unique()[:4]))
    affetto.fit(known, "compare-svm", target=TARGET, model={"c": 1}, **QUICK).save(folder)
    return affetto.load(folder)


@pytest.fixture(scope="module")
def conversation(tmp_path_factory):
    path = tmp_path_factory.mktemp("call") / "call.wav"
    soundfile.write(path, call([0.5, 0.1, 0.2, 0.5])[0], RATE)
    return path


def rated(name="model", noise=0.5, target="arousal", scale=1):
    """A result whose values are its ratings and this much noise."""
    result = make_result(name)
    rows = result.predictions[["clip", "speaker", "fold", "gender", "audio"]]
    truth, error = np.random.default_rng(0).normal(size=(2, len(rows)))
    rows = rows.assign(label=scale * truth, predicted=scale * (truth + noise * error))
    parameters = result.provenance.parameters | {"split": {"target": target}}
    provenance = result.provenance.model_copy(update={"parameters": parameters, "classes": []})
    return replace(result, provenance=provenance, predictions=rows, metrics=rating_metrics(rows))


def objections(candidate, champion):
    return " ".join(judge(candidate, champion, Gate(), retrain=None).objections)


def test_a_saved_regressor_predicts_what_its_evaluation_scores(model, data):
    result = affetto.evaluate(model, data)
    row = result.predictions.iloc[0]
    answer = model.predict(data.frame.set_index("clip")["path"][row["clip"]])
    assert result.predictions["speaker"].nunique() == 2
    assert result.metrics["ccc"] > 0.5
    assert list(answer.to_dict()) == ["target", "value", "interval", "unfamiliar"]
    assert answer.interval[0] <= answer.value <= answer.interval[1]
    assert answer.value == pytest.approx(row["predicted"], abs=0.2)
    assert "concordance" in (model.bundle.folder / "README.md").read_text()


def test_each_speaker_and_each_stretch_gets_a_value_in_every_format(model, conversation):
    heard = model.predict(conversation, timeline=True)
    own = [segment.value for segment in heard.lanes()[heard.speakers[0].speaker]]
    assert min(own) <= heard.speakers[0].value <= max(own)
    table, lines, sheet = (
        rating_listing(form, ["call"], True, model.bundle) for form in ("table", "json", "csv")
    )
    rows = list(csv.DictReader(sheet.heading() + sheet.answer("call", heard)))
    values = [segment.value for segment in heard.segments]
    assert [float(row["value"]) for row in rows] == pytest.approx(values, abs=1e-6)
    RatedPrediction(**json.loads(lines.answer("call", heard)[0]))
    for text in ("".join(table.answer("call", heard)), audacity_labels(heard)):
        assert f"{TARGET} {values[0]:.2f}" in text
    assert model.predict(np.zeros(RATE), RATE).to_dict()["value"] is None


def test_what_needs_emotions_refuses_a_regressor(model, conversation):
    for attempt in (
        lambda: model.restricted("anger,neutral"),
        lambda: model.adapted([conversation]),
        lambda: model.predict(conversation, baseline=True),
        lambda: affetto.explain(model, conversation),
    ):
        with pytest.raises(UserError, match=f"rates {TARGET}"):
            attempt()
    with pytest.raises(UserError, match="rates arousal"):
        affetto.doubtful(rated())


def test_the_server_gives_pythons_rating(model, conversation):
    with TestClient(create_app(str(model.bundle.folder), None, LIMITS), "http://localhost") as app:
        answer = app.post("/predict", files={"file": conversation.read_bytes()}).json()
        assert answer["value"] == model.predict(conversation).value
        assert app.get("/health").json()["scale"] == [-1.5, 1.5]
        assert 'affetto_ratings_count{target="<b>arousal"} 1' in app.get("/metrics").text


@pytest.mark.skipif(not shutil.which("chromium"), reason="it needs Chromium")
def test_the_page_shows_a_rating_in_a_browser_with_its_name_as_text(model, conversation):
    from playwright.sync_api import expect, sync_playwright

    server = uvicorn.Server(configure(create_app(str(model.bundle.folder), None, LIMITS)))
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        ThreadPoolExecutor(1) as pool,
        sync_playwright() as playwright,
    ):
        pool.submit(server.run, [listener])
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page, faults = browser.new_page(), []
            page.on("pageerror", lambda error: faults.append(error))
            page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}")
            page.locator("input[type=file]").first.set_input_files(conversation)
            expect(page.locator("#verdict h2")).to_have_text(
                model.predict(conversation).label, timeout=30_000
            )
            expect(page.locator("#likely")).to_contain_text("between")
            expect(page.locator("#speakers article")).to_have_count(2)
            assert not faults
        finally:
            server.should_exit = True


def test_a_regressor_with_epochs_and_seeds_is_reported_by_its_ccc(data, tmp_path):
    head = {"kind": "head", "epochs": 1}
    result = affetto.cross_validate(
        data, "compare-svm", target=TARGET, model=head, seed=[0, 1], **QUICK | {"inner_folds": 0}
    )
    assert result.metrics["seeds"]["scores"]["0"] == pytest.approx(result.metrics["ccc"])
    page = report_page([result], {}, {}, tmp_path)
    assert f"CCC {result.metrics['ccc']:.3f}" in page
    assert TARGET not in page
    assert {path.stem.rpartition("-")[2] for path in tmp_path.iterdir()} == {"scatter", "curves"}
    (table,) = changes([Change("now", result.metrics, result.metrics)], "main")
    assert f"{result.metrics['ccc']:.3f} (+0.000)" in table


def test_no_model_replaces_a_champion_of_another_target():
    assert "champion tells classes apart" in objections(rated(noise=0.1), make_result(right=0.4))
    assert "champion rates arousal" in objections(make_result(right=1), rated())
    assert "champion rates valence" in objections(rated(noise=0.1), rated("old", target="valence"))


def test_only_a_better_regressor_on_the_same_scale_replaces_the_champion():
    champion = rated("champion")
    assert not objections(rated(noise=0.3), champion)
    assert "no better" in objections(rated(noise=0.7), champion)
    assert "would not mean" in objections(rated(noise=0.1, scale=7), champion)
    assert "under the floor" in objections(rated(noise=9), None)


def test_soft_labels_make_another_recipe():
    plain = make_result(parameters={"model": {"kind": "probe"}}).provenance
    soft = make_result(parameters={"model": {"kind": "probe", "soft_labels": True}}).provenance
    assert not same_recipe(soft, plain)
    assert not same_recipe(plain, soft)


def test_regressors_are_compared_and_tabled_by_ccc_and_never_against_a_classifier():
    good, poor, classifier = rated("good", 0.3), rated("poor"), make_result()
    found = affetto.compare(good, poor)
    assert found.difference == pytest.approx(good.metrics["ccc"] - poor.metrics["ccc"])
    assert "good is better" in " ".join(comparison_in_words(found))
    assert "targets differ" in " ".join(comparison_in_words(affetto.compare(good, classifier)))
    classes, ratings = results_table([good, poor, classifier], "latex").split("\n\n")
    assert "UAR" in classes
    assert f"good & {good.metrics['ccc']:.3f}" in ratings
