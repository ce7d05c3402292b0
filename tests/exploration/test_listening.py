import csv
import io
from dataclasses import replace

import httpx
import numpy as np
import pandas as pd
import pytest
import soundfile
from made_corpora import frame_of, manifest_of
from made_results import make_result
from playwright.sync_api import expect

from affetto.data.dataset import Dataset
from affetto.data.manifest import Origin
from affetto.errors import UserError
from affetto.exploration.corrections import Corrections, doubtful
from affetto.exploration.listening import listen

MARKUP, FORMULA = "<img src=x onerror=alert(1)>", '=HYPERLINK("x";1)'
CLASSES = ["anger", "sadness", MARKUP]
RATE = 8000


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    """One file with a speaker on each channel."""
    path = tmp_path_factory.mktemp("calls") / "call #1 & more.wav"
    samples = np.random.default_rng(0).integers(-9000, 9000, (6 * RATE, 2), np.int16)
    soundfile.write(path, samples, RATE)
    return path


@pytest.fixture(scope="module")
def data(call):
    rows = [
        (call.name, start, start + 0.5, channel, speaker, CLASSES[start % 3], "-0.5")
        for channel, speaker in enumerate(["007", FORMULA])
        for start in range(6)
    ]
    columns = ["file", "start", "end", "channel", "speaker", "label", "valence"]
    pd.DataFrame(rows, columns=columns).to_csv(table := call.with_name("calls.csv"), index=False)
    return Dataset.read(table, "own")


@pytest.fixture(scope="module")
def result(data):
    """All is right but the last two clips, which it takes for anger: the last one surely."""
    rows = data.frame.assign(label=data.frame["emotion"], predicted=data.frame["emotion"])
    rows.loc[10:, "predicted"] = "anger"
    top = np.array([0.8] * 10 + [0.6, 0.9])
    for name in CLASSES:
        rows[f"p_{name}"] = np.where(rows["predicted"] == name, top, (1 - top) / 2)
    return replace(make_result(speakers=[0], classes=CLASSES), predictions=rows)


@pytest.fixture
def served(result, data, tmp_path):
    with listen(result, data, tmp_path / "kept.json") as served:
        yield served


def test_the_least_likely_labels_come_first(result, data):
    ranked = doubtful(result)
    assert list(ranked["clip"][:2]) == list(data.frame["clip"][[11, 10]])
    assert list(ranked["self_confidence"][:3]) == pytest.approx([0.05, 0.2, 0.8])


def test_a_clip_plays_its_own_span_and_channel_and_only_for_this_machine(served, data, call):
    clip = data.where(speaker=FORMULA, start=2).frame["clip"][0]
    with httpx.Client(base_url=served.url, trust_env=False) as client:
        answer = client.get("/audio", params={"clip": clip})
        heard, whole = soundfile.read(io.BytesIO(answer.content))[0], soundfile.read(call)[0]
        np.testing.assert_allclose(heard, whole[2 * RATE : 5 * RATE // 2, 1], atol=1e-4)
        assert answer.headers["Cross-Origin-Resource-Policy"] == "same-origin"
        assert client.get("/audio", params={"clip": str(call)}).status_code == 404
        for path in ("/", "/clips", "/table.csv", str(answer.url)):
            assert client.get(path, headers={"Host": "other.example"}).status_code == 400
        refused = client.put("/corrections", json={"clip": clip, "emotion": "glee"})
        assert '"glee" is none of the emotions' in refused.json()["detail"]
    assert served.url.startswith("http://127.0.0.1:")


def test_corrections_survive_and_come_back_through_add(served, result, data, page, tmp_path):
    page.goto(served.url)
    rows, choices = page.locator("#clips li"), page.locator("#clips select")
    expect(rows.first).to_contain_text(f"labelled {MARKUP} (5%)")
    rows.first.get_by_role("button").click()
    page.wait_for_function("() => document.querySelector('audio').duration === 0.5")
    for number, emotion in enumerate(["anger", "(leave out)", MARKUP]):
        choices.nth(number).select_option(label=emotion)
    choices.nth(2).select_option("anger")  # its own label again
    choices.nth(3).select_option(MARKUP)
    expect(rows.nth(3)).to_have_class("corrected")
    served.stop()
    choices.nth(4).select_option("anger")
    expect(page.get_by_role("alert")).to_contain_text("Not saved")
    expect(choices.nth(4)).to_have_value("sadness")

    with listen(result, data, served.corrections.path) as again:
        page.goto(again.url)
        expect(choices.first).to_have_value("anger")
        expect(page.locator("#count")).to_contain_text("3 corrected")
        with page.expect_download() as download:
            page.click("#export")
        download.value.save_as(table := tmp_path / download.value.suggested_filename)

    cells = [cell for row in csv.reader(table.open(encoding="utf-8")) for cell in row]
    assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    wanted = data.frame.copy()
    wanted.loc[[1, 11], "emotion"] = [MARKUP, "anger"]
    columns = ["clip", "audio", "speaker", "emotion", "start", "end", "channel", "valence"]
    added = frame_of(table)
    pd.testing.assert_frame_equal(added[columns], wanted.drop(10).reset_index()[columns])
    assert (added["emotion"] != added["emotion_before"]).sum() == 2


def test_a_correction_does_not_pass_to_another_sound_of_that_name(data, tmp_path):
    clip, path = data.frame["clip"][0], tmp_path / "kept.json"
    Corrections(data, path).set(clip, "sadness")
    assert Corrections(data, path).read() == {clip: "sadness"}
    assert Corrections(replace(data, frame=data.frame.assign(audio="new")), path).read() == {}


def test_another_file_or_another_dataset_is_refused(result, data, tmp_path):
    (path := tmp_path / "notes.json").write_text("[]")
    with pytest.raises(UserError, match="not a file of corrections"):
        listen(result, data, path)
    with pytest.raises(UserError, match="tested on none of the clips"):
        listen(make_result(speakers=[0]), data, tmp_path / "kept.json")


def test_each_view_shows_one_page_of_15000_clips(page, tmp_path):
    result = make_result(right=lambda row: 0.2 if row["number"] == 77 else 0.9, speakers=range(375))
    rows = result.predictions[["clip", "audio", "speaker", "label"]]
    frame = manifest_of(rows.rename(columns={"label": "emotion"}).to_dict("records"))
    with listen(result, Dataset(frame, [Origin(name="large")]), tmp_path / "kept.json") as served:
        page.goto(served.url)
        pages = page.locator("#pages")
        expect(pages).to_contain_text("1 to 20 of 15,000")
        assert page.locator("#clips li").count() == 20
        page.click("text=Surest errors")
        expect(pages).to_contain_text("of 1,528")
        page.click("#next")
        expect(pages).to_contain_text("21 to 40 of 1,528")
        page.click("text=Confusions")
        page.click("#matrix tbody tr:first-child td:last-child a")
        expect(page.locator("#about")).to_contain_text("Labelled anger and heard as sadness")
        expect(pages).to_contain_text("of 382")
        page.click("text=One speaker")
        expect(page.locator("#speakers select")).to_have_value("077")
        expect(pages).to_contain_text("of 40")
