import hashlib
import io
import threading
import time
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import pytest
from made_corpora import bare_workspace, noise

from affetto.data.readers.ravdess import stems
from affetto.errors import UserError
from affetto.pipeline import download


def archive_of(clips, folders=("",)):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for folder in folders:
            for stem in clips:
                archive.writestr(f"{folder}Actor_{stem[-2:]}/{stem}.wav", noise(stem))
    return file.getvalue()


CLIPS = stems("speech")[:200]
ARCHIVE = archive_of(CLIPS)
PART = 2**17


class Handler(BaseHTTPRequestHandler):
    """Follows its server's script: a status, perhaps with a header, or how many bytes to send."""

    def do_GET(self):
        step = self.server.script.pop(0) if self.server.script else len(ARCHIVE)
        asked = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.offsets.append(asked)
        self.server.agents.add(self.headers["User-Agent"])
        if isinstance(step, tuple):
            self.send_response(step[0])
            self.send_header(*step[1:])
            self.end_headers()
            self.wfile.write(b"<html>Come back later</html>")
            return
        if step < 600:
            self.send_error(step)
            return
        offset = asked if self.server.ranges else 0
        self.send_response(206 if offset else 200)
        self.send_header("Content-Length", str(len(ARCHIVE) - offset))
        self.end_headers()
        self.wfile.write(ARCHIVE[offset : offset + step])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("RAVDESS", raising=False)
    monkeypatch.delenv("CORPORA", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.offsets, server.ranges = [], [], True
        server.agents, server.waits = set(), []
        monkeypatch.setattr(
            "urllib3.util.retry.time", Mock(time=time.time, sleep=server.waits.append)
        )
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def workspace_for(root, server, md5=None):
    url = f"http://127.0.0.1:{server.server_port}/speech.zip?download=1"
    entry = {"url": url, "md5": md5 or hashlib.md5(ARCHIVE).hexdigest()}
    return bare_workspace(root, downloads={"ravdess": entry})


def assert_has(workspace, clips):
    held = {file.name: file.read_bytes() for file in workspace.raw("ravdess").iterdir()}
    assert held == {f"{stem}.wav": noise(stem) for stem in clips}


def test_a_broken_download_goes_on_where_it_stopped(tmp_path, server):
    workspace, server.script = workspace_for(tmp_path, server), [PART, PART, *[503] * 5]
    with pytest.raises(UserError, match=r"answered 503 .*`make run RAVDESS=PATH`"):
        download.download_corpus(workspace, "ravdess")
    assert not workspace.data.exists()
    download.download_corpus(workspace, "ravdess")
    assert server.offsets == [0, PART, *[2 * PART] * 6]
    assert_has(workspace, CLIPS)
    assert not list(workspace.state.rglob("*.zip"))


def test_a_busy_server_is_asked_again_when_it_says_and_told_who_asks(tmp_path, server):
    workspace = workspace_for(tmp_path, server)
    server.script = [(429, "Retry-After", "7"), PART, 504, (503, "Retry-After", "9999")]
    download.download_corpus(workspace, "ravdess")
    assert_has(workspace, CLIPS)
    assert server.waits == [7, 120]
    assert [agent.partition("/")[0] for agent in server.agents] == ["affetto"]


@pytest.mark.parametrize(
    ("kind", "cause"), [("text/html", "a web page"), ("text/plain", "another file")]
)
def test_a_notice_in_place_of_the_file_leaves_the_part(tmp_path, server, kind, cause):
    workspace, server.script = workspace_for(tmp_path, server), [PART, (200, "Content-Type", kind)]
    with pytest.raises(UserError, match=f"gave {cause}"):
        download.download_corpus(workspace, "ravdess")
    download.download_corpus(workspace, "ravdess")
    assert server.offsets == [0, PART, PART]
    assert_has(workspace, CLIPS)


def test_a_server_that_cannot_resume_sends_it_all_again(tmp_path, server):
    workspace, server.script, server.ranges = workspace_for(tmp_path, server), [PART], False
    download.download_corpus(workspace, "ravdess")
    assert_has(workspace, CLIPS)


def test_a_spoilt_part_is_fetched_again(tmp_path, server):
    workspace, server.script = workspace_for(tmp_path, server), [PART, 404]
    with pytest.raises(UserError):
        download.download_corpus(workspace, "ravdess")
    next(workspace.state.rglob("*.zip")).write_bytes(b"spoilt")
    download.download_corpus(workspace, "ravdess")
    assert_has(workspace, CLIPS)


def test_a_file_with_another_checksum_is_refused(tmp_path, server):
    workspace = workspace_for(tmp_path, server, md5="a" * 32)
    with pytest.raises(UserError, match=f"its MD5 is {hashlib.md5(ARCHIVE).hexdigest()}"):
        download.download_corpus(workspace, "ravdess")
    assert not workspace.data.exists()


def test_an_obstacle_is_known_beforehand(tmp_path, server, monkeypatch):
    workspace, server.script = workspace_for(tmp_path, server), [404]
    assert "answered 404" in download.obstacle(workspace, "ravdess")
    assert download.obstacle(workspace, "ravdess") is None
    monkeypatch.setenv("RAVDESS", "mistyped")
    with pytest.raises(UserError, match="RAVDESS=mistyped: there is no such folder"):
        download.obstacle(workspace, "ravdess")


def test_a_doubled_local_copy_stands_in_for_the_server(tmp_path, server, monkeypatch):
    (tmp_path / "copy.zip").write_bytes(archive_of(stems("speech"), ["", "again/"]))
    monkeypatch.setenv("RAVDESS", "copy.zip")
    workspace = workspace_for(tmp_path, server)
    download.download_corpus(workspace, "ravdess")
    assert_has(workspace, stems("speech"))
    assert server.offsets == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [(ARCHIVE, "lacks 1,240"), (ARCHIVE[:PART], "cut short")],
    ids=["part", "cut"],
)
def test_a_bad_local_copy_leaves_no_output(tmp_path, server, monkeypatch, content, cause):
    (tmp_path / "copy.zip").write_bytes(content)
    monkeypatch.setenv("RAVDESS", "copy.zip")
    workspace = workspace_for(tmp_path, server)
    with pytest.raises(UserError, match=cause):
        download.download_corpus(workspace, "ravdess")
    assert not list(workspace.data.glob("raw/*"))
