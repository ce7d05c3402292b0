import hashlib
import re
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from safetensors.numpy import load_file, save

from affetto.errors import UserError
from affetto.features import excerpts
from affetto.features.excerpts import WEIGHTS, Excerpt, fetch_excerpt

NAMES = ["decoder.a", "encoder.conv1", *(f"encoder.layers.{n}.fc1" for n in (0, 1, 10, 2)), "z"]
TENSORS = {f"model.{name}": np.full(50_000, n, np.float32) for n, name in enumerate(NAMES)}
KEPT = [f"model.{NAMES[n]}" for n in (1, 2, 3, 5)]


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, (first, last) = self.server, map(int, re.findall(r"\d+", self.headers["Range"]))
        assert self.path == f"/maker/model/resolve/abc123/{WEIGHTS}"
        part = hub.file[first : last + 1]
        self.send_response(hub.status)
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        part = part[: max(hub.breaks_after - hub.sent, 0)]
        hub.sent += len(part)
        self.wfile.write(part)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        vars(server).update(file=save(TENSORS), status=206, sent=0, breaks_after=10**9)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def excerpt(hub):
    unchecked = Excerpt("maker/model", "abc123", 3, "", "")
    whole = excerpts._layout(unchecked)[0] + b"".join(TENSORS[name].tobytes() for name in KEPT)
    hub.sent = 0
    return replace(unchecked, sha256=hashlib.sha256(whole).hexdigest())


def test_only_the_lower_layers_come_and_only_once(hub, excerpt):
    arrays = load_file(fetch_excerpt(excerpt) / WEIGHTS)
    np.testing.assert_equal(arrays, {name: TENSORS[name] for name in KEPT})
    hub.status = 500
    fetch_excerpt(excerpt)
    assert hub.sent < 4.1 * 200_000


@pytest.mark.parametrize("cut", [300_000, 700_000])
def test_a_broken_download_goes_on_where_it_stopped(hub, excerpt, cut):
    hub.breaks_after = cut
    with pytest.raises(UserError, match="could not be downloaded"):
        fetch_excerpt(excerpt)
    hub.breaks_after = 10**9
    assert load_file(fetch_excerpt(excerpt) / WEIGHTS).keys() == set(KEPT)
    assert hub.sent < 4.1 * 200_000


def test_other_weights_are_refused_and_not_kept(hub, excerpt):
    right, hub.file = hub.file, save({name: array + 1 for name, array in TENSORS.items()})
    with pytest.raises(UserError, match="not the expected file"):
        fetch_excerpt(excerpt)
    hub.file = right
    assert (fetch_excerpt(excerpt) / WEIGHTS).exists()


def test_a_refusal_names_the_model_and_the_way_out(hub, excerpt):
    hub.status = 403
    with pytest.raises(UserError, match=r"maker/model .*403.*copy"):
        fetch_excerpt(excerpt)


def test_offline_nothing_is_asked_for(hub, excerpt, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(UserError, match="HF_HUB_OFFLINE is set"):
        fetch_excerpt(excerpt)
    assert not hub.sent
