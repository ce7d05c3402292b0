"""Running the server, from its socket to a clean end."""

import gc
import ipaddress
import logging
import signal
import socket
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from affetto.errors import UserError
from affetto.serving.app import create_app
from affetto.serving.guard import Limits
from affetto.serving.stream import MESSAGE_BYTES

log = logging.getLogger(__name__)


def run(
    model: str | None,
    host: str,
    port: int,
    token: str | None,
    limits: Limits,
    reference: Path | None = None,
) -> None:
    if token is not None and not (token.isascii() and token.split() == [token]):
        raise UserError("The token must be ASCII, with no spaces, and not empty.")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("affetto").setLevel(logging.INFO)
    with _listen(host, port) as listener:
        app = create_app(model, token, limits, reference)
        server = uvicorn.Server(configure(app))
        # Uvicorn finishes the requests in flight, and then raises the signal again.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        address, port = listener.getsockname()[:2]
        if token is None and not ipaddress.ip_address(address).is_loopback:
            log.warning("Anyone who reaches this machine can use the server. Set AFFETTO_TOKEN.")
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        print(f"Serving at {url} (API at /docs). Ctrl-C stops it.", flush=True)
        server.run([listener])
    gc.collect()  # a broken stream leaves its resampler in a cycle, and soxr reports that at exit


def configure(app: ASGIApp) -> uvicorn.Config:
    # Samples hardly compress, and inflating them would hold up the event loop.
    return uvicorn.Config(
        app, log_level="warning", ws_max_size=MESSAGE_BYTES, ws_per_message_deflate=False
    )


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise UserError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --port or --host."
        ) from None
    # Else each answer waits 40 ms for the caller to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
