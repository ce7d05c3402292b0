import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from affetto.errors import UserError
from affetto.tracking.github import MARK, comment

ISSUES = "/repos/team/voices/issues"


class Comments(BaseHTTPRequestHandler):
    """GitHub's comments on pull request 7, with one comment to a page."""

    def do_GET(self):
        page, comments = int(self.path.partition("&page=")[2] or 0), self.server.comments
        self.send_response(200 if self.path.startswith(f"{ISSUES}/7/comments?") else 404)
        if page + 1 < len(comments):
            onward = f"http://{self.headers['Host']}{ISSUES}/7/comments?&page={page + 1}"
            self.send_header("Link", f'<{onward}>; rel="next"')
        self.end_headers()
        self.wfile.write(json.dumps(comments[page : page + 1]).encode())

    def do_POST(self):
        self.write(len(self.server.comments))

    def do_PATCH(self):
        self.write(int(self.path.removeprefix(f"{ISSUES}/comments/")))

    def write(self, number):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        allowed = self.headers["Authorization"] == "Bearer may-write"
        if allowed:
            written = {"id": number, "user": {"type": "Bot"}, **body}
            self.server.comments[number : number + 1] = [written]
        self.send_response(200 if allowed else 403)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def github(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Comments) as server:
        server.comments = [{"id": 0, "user": {"type": "User"}, "body": f"{MARK} quoted"}]
        monkeypatch.setenv("GITHUB_API_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("GITHUB_REPOSITORY", "team/voices")
        monkeypatch.setenv("GITHUB_TOKEN", "may-write")
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_pull_request_gets_one_comment_that_is_kept_up_to_date(github):
    comment(7, "first")
    comment(7, "second")
    assert [found["body"] for found in github.comments] == [f"{MARK} quoted", f"{MARK}\nsecond"]


def test_a_token_that_cannot_write_is_named_as_the_cause(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "may-read")
    with pytest.raises(UserError, match="fork"):
        comment(7, "text")
