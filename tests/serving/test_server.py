import asyncio
import io
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
import soundfile
from recordings import ANGRY, RATE, SAD, clip, silence

import affetto
from affetto.errors import UserError
from affetto.files import read_json, write_json
from affetto.serving import guard
from affetto.serving.app import create_app
from affetto.serving.guard import Limits
from affetto.serving.server import run

FORM = {"Content-Type": "multipart/form-data; boundary=x"}
OPENING = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'


@pytest.fixture
def angry(corpora):
    return clip(corpora, ANGRY).read_bytes()


def post(client, content, name="a.wav", **options):
    return client.post("/predict", files={"file": (name, content)}, **options)


def until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("It never happened.")


@contextmanager
def held_upload(client, content):
    """A request that stays in flight until the block ends."""
    release = threading.Event()

    def body():
        yield OPENING
        release.wait()
        yield content + b"\r\n--x--\r\n"

    with ThreadPoolExecutor(1) as pool:
        response = pool.submit(client.post, "/predict", content=body(), headers=FORM)
        try:
            until(lambda: "affetto_requests_in_flight 1.0" in client.get("/metrics").text)
            yield response
        finally:
            release.set()


def test_clients_at_once_each_get_the_answer_that_python_gives(client, trained, corpora):
    recognizer = affetto.load(trained.bundle("whisper"))
    paths = [clip(corpora, ANGRY), clip(corpora, SAD)]
    expected = [{"file": p.name} | recognizer.predict(p, timeline=True).to_dict() for p in paths]

    def ask(path):
        return post(client, path.read_bytes(), path.name, params={"timeline": True}).json()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, paths * 8)) == expected * 8
    assert client.base_url.host == "127.0.0.1"
    assert f'answers_total{{emotion="{expected[0]["emotion"]}"}}' in client.get("/metrics").text


def test_clips_of_the_speaker_adapt_that_request_alone(client, corpora, angry):
    plain = post(client, angry).json()
    own = [clip(corpora, f"03-01-0{e}-01-0{s}-02-01") for e in range(1, 9) for s in (1, 2)]
    files = [("file", angry), *(("adapt", path.read_bytes()) for path in own)]
    assert client.post("/predict", files=files).json()["probabilities"] != plain["probabilities"]
    assert post(client, angry).json() == plain


def test_bad_requests_get_their_cause(client):
    empty = post(client, b"")
    assert empty.status_code == 422
    assert empty.json() == {"file": "a.wav", "error": "the file is empty."}
    assert "not audio" in post(client, b"Dear all,\n" * 99).json()["error"]
    assert "field `file`" in client.post("/predict", content=b"RIFF").json()["error"]
    assert client.post("/predict", content=b"junk", headers=FORM).status_code == 400


def test_only_the_token_opens_predictions_and_metrics(strict, angry):
    for wrong in ("", "Bearer", "Bearer sesam", "Basic sesame", "Bearer é".encode()):
        assert post(strict, angry, headers={"Authorization": wrong}).status_code == 401
        assert strict.get("/metrics", headers={"Authorization": wrong}).status_code == 401
    assert strict.get("/health", headers={"Authorization": ""}).json()["status"] == "ok"
    assert post(strict, angry).status_code == 200


def test_requests_past_the_limits_are_refused_by_name(strict, angry):
    soundfile.write(long := io.BytesIO(), silence(11), RATE, format="FLAC")
    soundfile.write(brief := io.BytesIO(), silence(4), RATE, format="FLAC")
    unstated = iter([OPENING, bytes(1_100_000)])
    for response, limit in (
        (post(strict, bytes(1_100_000)), "1 MB"),
        (strict.post("/predict", content=unstated, headers=FORM), "1 MB"),
        (post(strict, long.getvalue()), "10 s"),
        (
            strict.post("/predict", files=[("file", angry), *[("adapt", brief.getvalue())] * 3]),
            "10 s",
        ),
    ):
        assert response.status_code == 413 and limit in response.json()["error"]
    with held_upload(strict, angry) as first:
        assert post(strict, angry).status_code == 429
    assert first.result().status_code == post(strict, angry).status_code == 200


def test_a_stalled_upload_gives_up_its_place(trained, monkeypatch):
    monkeypatch.setattr(guard, "STALLED_SECONDS", 0.01)
    app = create_app(str(trained.bundle("whisper")), None, Limits(1, 10, requests=1))

    async def stalled():
        yield OPENING
        await asyncio.Event().wait()

    async def status():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as caller:
            response = await caller.post(
                "http://127.0.0.1/predict", content=stalled(), headers=FORM
            )
            return response.status_code

    assert [asyncio.run(status()) for _ in range(2)] == [408, 408]


def test_a_stop_lets_requests_finish_and_leaves_no_audio(serving, trained, tmp_path):
    soundfile.write(large := io.BytesIO(), silence(40), RATE, format="WAV")
    with serving(trained.root, TMPDIR=str(tmp_path)) as (process, client):
        with held_upload(client, large.getvalue()) as response:
            process.send_signal(signal.SIGTERM)
            time.sleep(0.3)
        assert response.result().status_code == 200
        assert process.wait() == 0
    assert not [path for path in tmp_path.rglob("*") if path.stat().st_size > 10**5]


def test_a_port_in_use_gets_a_message(client):
    with pytest.raises(UserError, match=r"already in use\. Choose another --port"):
        run(None, "127.0.0.1", client.base_url.port, None, Limits(1, 1, 1))


def test_champions_come_and_go_and_no_request_is_dropped(serving, trained, angry, tmp_path):
    models = tmp_path / "models"
    for name in ("whisper", "first", "broken"):
        shutil.copytree(trained.bundle("whisper"), models / name)
        description = models / name / "bundle.json"
        write_json(description, read_json(description) | {"name": name})
    (models / "broken/encoder.onnx").write_bytes(b"half")
    shutil.copytree(trained.bundle("compare-svm"), models / "second")
    (tmp_path / "dvc.yaml").touch()
    (tmp_path / "params.yaml").touch()
    stop, responses = threading.Event(), []

    def keep_asking():
        while not stop.wait(0.05):
            responses.append(post(client, angry))

    def answered_by(name):
        health = client.get("/health").json()
        last = responses and responses[-1].headers["Model-Version"]
        return (health["model"], health["version"]) == (name, last)

    with serving(tmp_path) as (_, client), ThreadPoolExecutor(1) as pool:
        asking = pool.submit(keep_asking)
        try:
            until(lambda: answered_by("whisper"))
            (models / "first").rename(models / "champion")
            (models / "champion.dvc").touch()
            until(lambda: answered_by("first"))
            (models / "champion").rename(models / "first")
            (models / "broken").rename(models / "champion")
            until(lambda: 'outcome="failed"' in client.get("/metrics").text)
            assert answered_by("first")
            (models / "champion").rename(models / "broken")
            (models / "second").rename(models / "champion")
            until(lambda: answered_by("compare-svm"))
        finally:
            stop.set()
        asking.result()
    assert {response.status_code for response in responses} == {200}
    assert responses[0].json() != responses[-1].json()
