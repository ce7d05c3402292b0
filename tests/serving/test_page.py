import json
import re
import shutil

import numpy as np
import pytest
import soundfile
from browsers import played_span, uneven_mp3
from playwright.sync_api import expect, sync_playwright
from recordings import ANGRY, RATE, SAD, clip, noise, silence, speech

from affetto.audio import read_sound

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="it needs Chromium")
NEUTRAL = "03-01-01-01-01-01-01"
KEEP_MICROPHONES = """{
  const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
  navigator.mediaDevices.getUserMedia = async (wish) => (window.microphone = await open(wish));
}"""


@pytest.fixture(scope="module")
def browser(corpora, tmp_path_factory):
    microphone = tmp_path_factory.mktemp("microphone") / "speech.wav"
    soundfile.write(microphone, speech(corpora, ANGRY), RATE)
    flags = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone}",
    ]
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def page(browser):
    """At a phone's width. Any script error, or request to another host, fails the test."""
    page, faults, addresses = browser.new_page(viewport={"width": 320, "height": 700}), [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: addresses.append(request.url.removeprefix("blob:")))
    yield page
    page.close()
    assert not faults
    assert all(address.startswith(("http://127.0.0.1:", "data:")) for address in addresses)


def drop(page, *paths):
    session, data = page.context.new_cdp_session(page), {"items": [], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": 99, "y": 99, "data": data | {"files": list(map(str, paths))}}
        session.send("Input.dispatchDragEvent", event)


def answered(page, selector, path):
    with page.expect_response("**/predict?*") as response:
        page.set_input_files(selector, path)
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")
    return response.value.json()


def made_answer(page, client, corpora, seconds, *segments):
    """Show these stretches, each a start, an end and an emotion, whatever the model would say."""

    def answer(emotion):
        return {"emotion": emotion, "probabilities": {emotion: 1}, "likely": [emotion]}

    made = [{"start": start, "end": end} | answer(emotion) for start, end, emotion in segments]
    summary = {"speaking_seconds": 1, "shares": {}, "strongest": [], "change": None}
    whole = {"seconds": seconds, "waveform": [1] * 1000, "segments": made, "summary": summary}
    page.route("**/predict?*", lambda route: route.fulfill(json=whole | answer("neutral")))
    page.goto(str(client.base_url))
    answered(page, "#file", clip(corpora, SAD))


def test_a_person_records_sees_live_answers_and_plays_back_by_keyboard(page, client):
    page.goto(str(client.base_url))
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#trail b").first).to_be_visible()
    expect(page.locator("#live .confidence")).to_contain_text("%")
    with page.expect_response("**/predict?*") as response:
        page.keyboard.press("Enter")
    answer = response.value.json()
    assert answer["emotion"] and answer["seconds"] > 2
    expect(page.locator("#emotion")).to_have_text(answer["emotion"])
    expect(page.locator("#probabilities li")).to_have_count(len(answer["probabilities"]))
    for key in ("Tab", "Tab", "Tab", "Space"):
        page.keyboard.press(key)
    expect(page.locator("#seek")).to_have_attribute("aria-valuetext", re.compile("0:0[1-9]"))


def test_a_file_shows_its_timeline_within_a_phones_width(page, client, corpora, tmp_path):
    path = tmp_path / f"<img src=x>{'long' * 20}.wav"
    soundfile.write(path, np.r_[speech(corpora, SAD), speech(corpora, ANGRY)], RATE)
    page.goto(str(client.base_url))
    with page.expect_response("**/predict?*") as response:
        page.set_input_files("#file", path)
    last = response.value.json()["segments"][-1]
    expect(page.locator("#subject")).to_contain_text(path.name)
    expect(page.locator("#segments button")).to_have_count(3)
    page.locator("#segments button").last.press("Enter")
    expect(page.locator("#emotion")).to_have_text(last["emotion"])
    assert page.evaluate("audio.currentTime") >= last["start"] - 0.01
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_a_stretch_of_an_uneven_mp3_plays_from_its_place(page, client, corpora, tmp_path):
    samples = uneven_mp3(corpora, path := tmp_path / "uneven.mp3")
    page.goto(str(client.base_url))
    last = answered(page, "#file", path)["segments"][-1]
    start, end = played_span(page, samples)
    assert start == pytest.approx(last["start"], abs=0.1)
    assert end == pytest.approx(last["end"], abs=0.4)


def test_short_stretches_are_drawn_and_a_tap_brings_the_answer_into_view(page, client, corpora):
    page.set_viewport_size({"width": 390, "height": 500})
    starts = range(5, 600, 15)
    made_answer(page, client, corpora, 600, *((start, start + 0.5, "anger") for start in starts))
    canvas = page.locator("#lanes canvas")
    row = "(c) => [...c.getContext('2d').getImageData(0, c.height / 2, c.width, 1).data]"
    red, green, _, alpha = np.reshape(canvas.evaluate(row), (-1, 4)).T
    bars = np.flatnonzero((alpha > 200) & (red > 2 * green))
    assert all(np.abs(bars - start / 600 * len(red)).min() <= 4 for start in starts)
    canvas.click(position={"x": 305 / 600 * len(red), "y": 9})
    expect(page.locator("#subject")).to_have_text("5:05.0 to 5:05.5")
    expect(page.locator("#emotion")).to_be_in_viewport(ratio=1)
    expect(page.locator("#segments [aria-pressed=true]")).to_be_in_viewport(ratio=0.9)


def test_the_answer_follows_the_sound_and_the_stretches_are_one_tab_stop(page, client, corpora):
    made_answer(page, client, corpora, 3, (0, 0.5, "fear"), (0.6, 1, "calm"), (1.1, 3, "anger"))
    page.locator("#seek").focus()
    for key in ("Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#segments button").nth(2)).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator("#channels")).to_be_focused()
    page.click("#play")
    expect(page.locator("#emotion")).to_have_text("anger")
    expect(page.locator("#segments button").last).to_have_attribute("aria-pressed", "true")


def test_each_speaker_has_a_lane_and_a_summary(page, client, corpora, tmp_path):
    left, right = (speech(corpora, name)[: 3 * RATE] for name in (ANGRY, SAD))
    call = np.c_[np.r_[left, silence(3)], np.r_[silence(3), right]]
    soundfile.write(tmp_path / "call.wav", call, RATE)
    line = "SPEAKER call 1 {} 3 <NA> <NA> {} <NA> <NA>\n"
    (tmp_path / "call.rttm").write_text(line.format(0, "<b>ann") + line.format(3, "bob"))
    page.goto(str(client.base_url))
    speakers = answered(page, "#file", tmp_path / "call.wav")["speakers"]
    expect(page.locator(".lane b")).to_have_text(["channel 0", "channel 1"])
    expect(page.locator("#speakers h3")).to_contain_text([one["emotion"] for one in speakers])
    page.select_option("#channels", "mix")
    expect(page.locator(".lane")).to_have_count(1)
    answered(page, "#turns", tmp_path / "call.rttm")
    expect(page.locator("#speakers h3 b")).to_have_text(["<b>ann", "bob"])
    page.locator(".lane canvas").last.click(position={"x": 210, "y": 30})
    expect(page.locator("#subject")).to_contain_text("bob")
    assert page.evaluate("document.documentElement.scrollWidth") <= 320


def test_neutral_sentences_teach_a_voice_until_it_is_forgotten(page, client, corpora):
    angry, neutral = clip(corpora, ANGRY), clip(corpora, NEUTRAL)
    files = {"file": angry.read_bytes(), "neutral": neutral.read_bytes()}
    taught = client.post("/predict", files=files).json()["probabilities"]
    page.goto(str(client.base_url))
    plain = answered(page, "#file", angry)["probabilities"]
    page.click("#voice summary")
    for act, probabilities in (
        (lambda: page.set_input_files("#neutral", neutral), taught),
        (lambda: page.click("#forget"), plain),
    ):
        with page.expect_response(
            lambda r: "predict" in r.url and r.json()["file"] == angry.name
        ) as response:
            act()
        assert response.value.json()["probabilities"] == probabilities
    assert taught != plain


def test_recorded_sentences_teach_a_voice_to_the_live_answers_too(page, client):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    page.goto(str(client.base_url))
    page.click("#voice summary")
    page.click("#record-neutral")
    expect(page.locator("#record-neutral")).to_contain_text(re.compile("0:0[2-9]"))
    page.click("#record-neutral")
    expect(page.locator("#learnt")).to_contain_text("learnt from")
    with page.expect_websocket() as opened:
        page.click("#record")
    assert json.loads(opened.value.wait_for_event("framereceived"))["type"] == "ready"
    assert json.loads(sent[0])["neutral"] == 1


def test_a_take_outlives_a_failed_upload(page, client):
    page.route("**/predict?*", lambda route: route.abort(), times=1)
    page.goto(str(client.base_url))
    page.click("#record")
    expect(page.locator("#record")).to_contain_text(re.compile("0:0[1-9]"))
    page.click("#record")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    with page.expect_download() as download:
        page.click("#rescue")
    with page.expect_response("**/predict?*") as response:
        page.click("#retry")
    saved = read_sound(download.value.path()).seconds
    assert response.value.json()["seconds"] == pytest.approx(saved) and saved > 0.5


def test_choosing_a_file_closes_the_microphone_and_keeps_the_take(page, client, corpora):
    page.add_init_script(KEEP_MICROPHONES)
    page.goto(str(client.base_url))
    page.click("#record")
    expect(page.locator("#record")).to_contain_text("Stop")
    assert page.evaluate("microphone.active")
    page.set_input_files("#file", path := clip(corpora, SAD))
    expect(page.locator("#recordings b")).to_contain_text([path.name, "Recording 1"])
    assert not page.evaluate("microphone.active")


def test_everything_that_is_dropped_gets_an_answer_or_its_cause(page, client, tmp_path):
    soundfile.write(tmp_path / "fan.wav", noise(0.5), RATE)
    (tmp_path / "empty.wav").touch()
    (tmp_path / "calls").mkdir()
    page.goto(str(client.base_url))
    drop(page, *(tmp_path / name for name in ("fan.wav", "empty.wav", "calls")))
    expect(page.locator("#recordings span")).to_have_text(["no speech", "failed", "failed"])
    expect(page.locator("#emotion")).to_have_text("no speech")
    for name, cause in ("empty.wav", "empty.wav: the file is empty."), ("calls", "is a folder"):
        page.get_by_role("button", name=name).click()
        expect(page.get_by_role("alert")).to_contain_text(cause)
        expect(page.locator("#result")).to_be_hidden()


def test_a_wrong_token_is_told_at_once_and_the_right_one_goes_on(page, strict, corpora):
    for wrong in ("sesam", "сезам"):
        page.goto(str(strict.base_url))
        page.fill("#token", wrong)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("token is missing or wrong")
    page.set_input_files("#file", clip(corpora, SAD))
    expect(page.locator("#retry")).to_be_visible()
    page.fill("#token", "sesame")
    page.keyboard.press("Enter")
    expect(page.locator("#probabilities li").first).to_be_visible()


def test_the_api_can_be_tried_out_without_other_hosts(page, client, corpora):
    page.goto(f"{client.base_url}/docs")
    page.get_by_text("/predict", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.set_input_files("[data-property-name=file] input", clip(corpora, SAD))
    with page.expect_response("**/predict*") as response:
        page.get_by_role("button", name="Execute").click()
    assert response.value.status == 200, response.value.text()
