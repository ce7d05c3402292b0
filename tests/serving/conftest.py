import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pytest
import uvicorn
from recordings import ANGRY, SAD, silence, speech

from affetto.serving.app import create_app
from affetto.serving.server import configure

CALM = "03-01-02-01-01-01-01"


@pytest.fixture(scope="session")
def serving():
    """Start the real command on a free port, and give its process and a client."""

    @contextmanager
    def serve(folder, *options, **environment):
        command = [Path(sys.executable).with_name("affetto"), "serve", "--port", "0", *options]
        with subprocess.Popen(
            command, cwd=folder, env=os.environ | environment, stdout=subprocess.PIPE, text=True
        ) as process:
            try:
                url = process.stdout.readline().split()[2]
                with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                    yield process, client
            finally:
                process.terminate()

    return serve


@pytest.fixture(scope="session")
def client(serving, trained):
    with serving(trained.root) as (_, client):
        yield client


@pytest.fixture(scope="session")
def strict(serving, trained):
    """A client with the token of a server that has tight limits."""
    limits = ["--max-megabytes", "1", "--max-seconds", "10", "--max-requests", "1"]
    with serving(trained.root, *limits, AFFETTO_TOKEN="sesame") as (_, client):
        client.headers["Authorization"] = "Bearer sesame"
        yield client


@pytest.fixture(scope="session")
def in_process(trained):
    """A client of a server on a thread, whose constants and model a test can patch."""

    @contextmanager
    def serve(limits, token=None):
        app = create_app(str(trained.bundle("whisper")), token, limits)
        server = uvicorn.Server(configure(app))
        with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            pool.submit(server.run, [listener])
            try:
                with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                    yield client
            finally:
                server.should_exit = True

    return serve


@pytest.fixture(scope="session")
def talk(corpora):
    """Three sentences, each with a pause after it."""
    return np.concatenate(
        [np.r_[speech(corpora, name), silence(0.3)] for name in (SAD, ANGRY, CALM)]
    )
