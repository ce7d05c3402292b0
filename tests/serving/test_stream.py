import json
import socket
import threading
import time
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import pytest
from recordings import ANGRY, RATE, clip
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import affetto
from affetto.inference.streaming import Stream
from affetto.serving import guard
from affetto.serving.guard import Limits
from affetto.serving.stream import MESSAGE_BYTES

NEUTRAL = "03-01-01-01-01-01-01"


@pytest.fixture(scope="module")
def pcm(talk):
    return (talk * 2**15).astype("<i2").tobytes()


@pytest.fixture(scope="module")
def recognizer(trained):
    return affetto.load(trained.bundle("whisper"))


def dial(client, **options):
    return connect(
        str(client.base_url.copy_with(scheme="ws", path="/stream")), proxy=None, **options
    )


@contextmanager
def opened(client, *files, **opening):
    with dial(client) as stream:
        for message in (json.dumps({"sample_rate": RATE} | opening), *files):
            stream.send(message)
        assert json.loads(stream.recv(30))["type"] == "ready"
        yield stream


def until_closed(stream, *sent):
    """Send these, and give the messages that come and the code that ends them."""
    with suppress(ConnectionClosed):
        for message in sent:
            stream.send(message)
    messages = []
    try:
        while True:
            messages.append(json.loads(stream.recv(30)))
    except ConnectionClosed as closed:
        return messages, closed.rcvd and closed.rcvd.code


def expected(recognizer, pcm):
    stream = recognizer.stream(RATE)
    segments = stream.push(np.frombuffer(pcm, "<i2")) + stream.close()
    return [*({"type": "segment"} | segment.to_dict() for segment in segments), {"type": "end"}]


def test_a_stream_gets_pythons_answers_however_its_bytes_are_cut(client, recognizer, pcm):
    answers = expected(recognizer, pcm)
    assert len(answers) == 4
    for size in (641, len(pcm)):
        with opened(client) as stream:
            pieces = (pcm[start : start + size] for start in range(0, len(pcm), size))
            assert until_closed(stream, *pieces, "end") == (answers, 1000)


def test_an_utterance_is_answered_with_under_0_8_s_of_sound_after_it(client, recognizer, pcm):
    first = expected(recognizer, pcm)[0]
    with opened(client) as stream:
        stream.send(pcm[: 2 * round((first["end"] + 0.5) * RATE)])
        assert json.loads(stream.recv(30)) == first


def test_a_stream_takes_a_neutral_voice_and_a_choice_of_emotions(client, recognizer, corpora, pcm):
    neutral, pcm = clip(corpora, NEUTRAL).read_bytes(), pcm[: 8 * RATE]
    chosen = recognizer.restricted("anger,neutral")
    with opened(client, neutral, neutral=1, emotions=["anger", "neutral"]) as stream:
        answers, _ = until_closed(stream, pcm, "end")
    assert answers == expected(chosen.adapted(neutral=[neutral]), pcm) != expected(chosen, pcm)


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([b"\0\0"], "Begin with JSON"),
        (["hello"], "Begin with JSON"),
        (['{"sample_rate": 16000, "rate": 1}'], "rate: Extra"),
        (['{"sample_rate": 0}'], "sample rate is 0 Hz"),
        (['{"sample_rate": 16000, "emotions": "anger,glee"}'], 'no emotion "glee"'),
        (['{"sample_rate": 16000, "neutral": 1}', b""], "neutral clips, the file is empty"),
        (['{"sample_rate": 16000}', "stop"], "the text `end`"),
    ],
)
def test_a_bad_stream_is_told_its_cause(client, messages, cause):
    with dial(client) as stream:
        said, code = until_closed(stream, *messages)
    assert code == 4422 and cause in said[-1]["error"]


def test_only_the_token_opens_a_stream(strict):
    for wrong in (None, "", "sesam", "sésame"):
        with dial(strict) as stream:
            said, code = until_closed(stream, json.dumps({"sample_rate": RATE, "token": wrong}))
        assert code == 4401 and [message["type"] for message in said] == ["error"]
    with opened(strict, token="sesame") as stream:
        assert until_closed(stream, "end") == ([{"type": "end"}], 1000)
    with dial(strict, additional_headers={"Authorization": "Bearer sesame"}) as stream:
        assert until_closed(stream, '{"sample_rate": 16000}', "end")[1] == 1000


def test_a_page_of_another_site_cannot_open_a_stream(client):
    own = str(client.base_url).rstrip("/")
    for origin in ("https://example.org", "null", "http://127.0.0.1", f"{own}.example.org"):
        with pytest.raises(InvalidStatus, match="403"), dial(client, origin=origin):
            pass
    with dial(client, origin=own) as stream:
        assert until_closed(stream, '{"sample_rate": 16000}', "end")[1] == 1000


def test_a_stream_is_answered_up_to_its_limits_and_no_further(strict, recognizer, pcm):
    with opened(strict, token="sesame") as stream:
        said, code = until_closed(stream, pcm, "end")
    assert said[:-1] == expected(recognizer, pcm[: 2 * 10 * RATE])[:-1]
    assert code == 4413 and "10 s" in said[-1]["error"]
    with opened(strict, token="sesame") as stream:
        assert until_closed(stream, bytes(MESSAGE_BYTES + 1)) in (([], 1009), ([], None))


def test_a_vanished_or_trickling_client_gives_up_its_place(in_process, monkeypatch):
    with in_process(Limits(1, 10, requests=1, streams=1)) as client:
        with opened(client) as first, dial(client) as second:
            assert until_closed(second, '{"sample_rate": 16000}')[1] == 4429
            first.socket.shutdown(socket.SHUT_RDWR)
        while "affetto_streams_open 1.0" in client.get("/metrics").text:
            time.sleep(0.01)
        monkeypatch.setattr(guard, "STALLED_SECONDS", 0.3)
        with opened(client) as trickling, pytest.raises(ConnectionClosed, match="4408"):
            for _ in range(200):
                trickling.send(b"\0\0")
                time.sleep(0.05)
        with opened(client) as stream:
            assert until_closed(stream, "end")[1] == 1000


def test_busy_streams_hold_their_senders_back_and_let_predict_by(in_process, monkeypatch, corpora):
    release = threading.Event()
    monkeypatch.setattr(Stream, "push", lambda *_: [] if release.wait() else None)
    with in_process(Limits(1, 900, requests=1)) as client, ExitStack() as stack:
        streams = [stack.enter_context(opened(client)) for _ in range(16)]
        stack.callback(release.set)
        for stream in streams:
            stream.send(bytes(2 * RATE))
        files = {"file": clip(corpora, ANGRY).read_bytes()}
        assert client.post("/predict", files=files).json()["emotion"]

        sent = []

        def flood():
            with suppress(ConnectionClosed):
                for _ in range(100):
                    sent.append(streams[0].send(bytes(10**6)))

        threading.Thread(target=flood).start()
        time.sleep(0.5)
        assert 0 < len(sent) < 20  # what the system's buffers hold
        streams[0].socket.shutdown(socket.SHUT_RDWR)
