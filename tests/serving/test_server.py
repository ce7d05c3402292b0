import asyncio
import io
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import numpy as np
import pytest
import soundfile
from recordings import ANGRY, RATE, SAD, clip, silence, speech

import affetto
from affetto.errors import UserError
from affetto.files import read_json, write_json
from affetto.serving import guard, schema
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


def test_neutral_clips_and_a_choice_of_emotions_give_pythons_answer(
    client, trained, corpora, angry
):
    neutral = [clip(corpora, f"03-01-01-01-0{s}-01-01").read_bytes() for s in (1, 2)]
    recognizer = affetto.load(trained.bundle("whisper")).restricted("anger,neutral")
    expected = recognizer.adapted(neutral=neutral).predict(angry).probabilities
    assert expected != recognizer.predict(angry).probabilities
    files = [("file", angry), *(("neutral", content) for content in neutral)]
    for place in ("params", "data"):
        response = client.post("/predict", files=files, **{place: {"emotions": "anger,neutral"}})
        assert response.json()["probabilities"] == expected
    assert "glee" in post(client, angry, params={"emotions": "anger,glee"}).json()["error"]
    unsent = post(client, angry, data={"neutral": "calm.wav"})
    assert unsent.status_code == 422 and "neutral" in unsent.json()["error"]


def test_a_conversation_gets_pythons_speakers_as_openapi_describes_them(client, trained, corpora):
    recognizer = affetto.load(trained.bundle("whisper"))
    first, second = (speech(corpora, name)[: 3 * RATE] for name in (ANGRY, SAD))
    left, right = np.r_[first, silence(3)], np.r_[silence(3), second]
    soundfile.write(call := io.BytesIO(), np.c_[left, right], RATE, format="WAV")
    rttm = b"SPEAKER a 1 0 3 <NA> <NA> ann <NA> <NA>\nSPEAKER a 1 3 3 <NA> <NA> bob <NA> <NA>\n"
    for options, request, speakers in (
        ({}, {}, ["channel 0", "channel 1"]),
        ({"channels": "mix"}, {"data": {"channels": "mix"}}, []),
        ({"channels": "mix", "turns": rttm}, {"params": {"channels": "mix"}}, ["ann", "bob"]),
    ):
        files = {"file": ("a", call.getvalue())} | ({"turns": rttm} if "turns" in options else {})
        answer = client.post("/predict", files=files, **request).json()
        assert answer == {"file": "a"} | recognizer.predict(call.getvalue(), **options).to_dict()
        assert [one["speaker"] for one in answer.get("speakers", [])] == speakers
        assert schema.Prediction(**answer).model_dump(exclude_unset=True) == answer
    for request in ({"files": files | {"turns": b"junk"}}, {"data": {"channels": "left"}}):
        assert client.post("/predict", **{"files": files} | request).status_code == 422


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
        for path in ("/metrics", "/token"):
            assert strict.get(path, headers={"Authorization": wrong}).status_code == 401
    assert strict.get("/token").status_code == 204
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


def test_a_stalled_or_trickling_upload_gives_up_its_place(trained, monkeypatch):
    monkeypatch.setattr(guard, "STALLED_SECONDS", 0.1)
    app = create_app(str(trained.bundle("whisper")), None, Limits(1, 10, requests=1))

    async def body(size, seconds):
        yield OPENING
        for _ in range(15):
            await asyncio.sleep(seconds)
            yield bytes(size)
        yield b"\r\n--x--\r\n"

    async def status(content):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as caller:
            response = await caller.post("http://127.0.0.1/predict", content=content, headers=FORM)
            return response.status_code

    stalled, trickling, steady = body(1, 60), body(1, 0.02), body(1000, 0.02)
    assert [asyncio.run(status(one)) for one in (stalled, trickling, steady)] == [408, 408, 422]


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
