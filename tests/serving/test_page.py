import re
import shutil

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect, sync_playwright
from recordings import ANGRY, RATE, SAD, clip, noise, speech

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="it needs Chromium")
DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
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


def test_a_person_records_and_plays_back_by_keyboard(page, client):
    page.goto(str(client.base_url))
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#record")).to_have_text("Stop 0:04")
    with page.expect_response("**/predict?*") as response:
        page.keyboard.press("Enter")
    answer = response.value.json()
    assert answer["emotion"] and answer["seconds"] > 3
    expect(page.locator("#emotion")).to_have_text(answer["emotion"])
    expect(page.locator("#probabilities li")).to_have_count(len(answer["probabilities"]))
    for key in ("Tab", "Tab", "Space"):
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
    painted = "waveform.getContext('2d').getImageData(0, 0, 150, 130).data.some(Boolean)"
    assert page.evaluate(painted)


def test_dropped_files_without_speech_say_why(page, client, tmp_path):
    soundfile.write(tmp_path / "fan.wav", noise(0.5), RATE)
    page.goto(str(client.base_url))
    page.evaluate(DROP, ["fan.wav", list((tmp_path / "fan.wav").read_bytes())])
    expect(page.locator("#emotion")).to_have_text("no speech")
    page.evaluate(DROP, ["empty.wav", []])
    expect(page.get_by_role("alert")).to_have_text("empty.wav: the file is empty.")
    expect(page.locator("#result")).to_be_hidden()


def test_the_page_asks_for_the_token_and_goes_on(page, strict, corpora):
    page.goto(str(strict.base_url))
    page.set_input_files("#file", clip(corpora, SAD))
    expect(page.get_by_role("alert")).to_contain_text("token")
    page.keyboard.type("sesame\n")
    expect(page.locator("#probabilities li").first).to_be_visible()


def test_the_api_is_documented_without_other_hosts(page, client):
    page.goto(f"{client.base_url}/docs")
    expect(page.get_by_text("/predict", exact=True)).to_be_visible()
