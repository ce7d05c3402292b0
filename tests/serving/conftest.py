import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest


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
