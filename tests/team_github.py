"""A stand-in on loopback for the part of GitHub's API that holds comments."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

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


@contextmanager
def github():
    """Gives the settings that lead to it, and its comments."""
    with HTTPServer(("127.0.0.1", 0), Comments) as server:
        server.comments = []
        settings = {
            "GITHUB_API_URL": f"http://127.0.0.1:{server.server_port}",
            "GITHUB_REPOSITORY": "team/voices",
            "GITHUB_TOKEN": "may-write",
        }
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield settings, server.comments
        server.shutdown()
