import shutil
import subprocess

import pytest
import soundfile
from browsers import FIREFOX, open_firefox, played_span, sound_card, uneven_mp3
from recordings import RATE

pytestmark = pytest.mark.skipif(
    not (FIREFOX and shutil.which("pulseaudio")), reason="it needs Firefox and PulseAudio"
)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    with sound_card(tmp_path_factory.mktemp("sound")) as settings:
        yield settings


@pytest.fixture(scope="module")
def firefox(tmp_path_factory, settings):
    with open_firefox(tmp_path_factory.mktemp("firefox"), settings) as firefox:
        yield firefox


def test_firefox_shows_the_emotion_live_and_then_for_the_take(
    firefox, settings, client, talk, tmp_path
):
    soundfile.write(tmp_path / "voice.wav", talk[RATE // 2 : 3 * RATE], RATE)
    firefox.goto(str(client.base_url))
    firefox.evaluate("record.click()")
    firefox.until("!live.hidden")
    subprocess.run(["paplay", tmp_path / "voice.wav"], env=settings, check=True)
    firefox.until("trail.children.length")
    firefox.evaluate("record.click()")
    firefox.until("!result.hidden || !trouble.hidden")
    shown = firefox.evaluate("[live.querySelector('.emotion').textContent, emotion.textContent]")
    assert set(shown) <= set(client.get("/health").json()["emotions"])


def test_firefox_plays_a_stretch_of_an_uneven_mp3_from_its_place(
    firefox, client, corpora, tmp_path
):
    samples = uneven_mp3(corpora, path := tmp_path / "uneven.mp3")
    answer = client.post("/predict?timeline=true", files={"file": path.read_bytes()}).json()
    firefox.goto(str(client.base_url))
    firefox.choose("#file", path)
    firefox.until("!result.hidden")
    start, end = played_span(firefox, samples)
    assert start == pytest.approx(answer["segments"][-1]["start"], abs=0.1)
    assert end == pytest.approx(answer["segments"][-1]["end"], abs=0.4)
