"""Real servers on loopback, with their telemetry and their probes of the network off."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import requests

HOST = "127.0.0.1"
BUCKET = "voices"


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [held.getsockname()[1] for held in sockets]


def until(done, what, process=None, seconds=300):
    deadline = time.monotonic() + seconds
    while not done():
        assert process is None or process.poll() is None, f"the process ended before {what}"
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def answers(url):
    try:
        return requests.get(url, timeout=5).status_code < 500
    except requests.RequestException:
        return False


def kill(process):
    """End a process and all that it started, as a power cut would."""
    with suppress(psutil.NoSuchProcess):
        family = [psutil.Process(process.pid)]
        family += family[0].children(recursive=True)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


def listening(process):
    """The addresses on which a process and its children listen."""
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    pids = {member.pid for member in family}
    sockets = (found for found in psutil.net_connections() if found.status == "LISTEN")
    return {found.laddr.ip.removeprefix("::ffff:") for found in sockets if found.pid in pids}


@contextmanager
def running(command, **options):
    process = subprocess.Popen(list(map(str, command)), **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            kill(process)


def program(name, advice, *folders):
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    assert found, f"`{name}` is not on the PATH: {advice}"
    return Path(found).resolve()


@contextmanager
def postgres():
    debian = Path("/usr/lib/postgresql").glob("*/bin")
    tools = program("initdb", "apt install postgresql", *debian).parent
    user, (port,) = "postgres" if os.geteuid() == 0 else None, free_ports(1)
    with TemporaryDirectory() as folder:
        if user:  # it refuses to run as root
            shutil.chown(folder, user)
        options = {"user": user, "cwd": folder}
        make = [tools / "initdb", "-D", folder, "-U", "mlflow", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(make, check=True, **options)
        serve = [tools / "postgres", "-D", folder, "-h", HOST, "-p", port, "-k", "", "-F"]
        with running(serve, **options) as process:
            ready = [tools / "pg_isready", "-q", "-h", HOST, "-p", str(port), "-U", "mlflow"]
            until(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL started", process)
            yield f"postgresql+psycopg2://mlflow@{HOST}:{port}/postgres"
            process.send_signal(signal.SIGINT)
            process.wait()


@contextmanager
def s3(folder):
    """Gives the standard settings that lead an S3 client to a new bucket."""
    import boto3

    weed = program("weed", "micromamba install -c conda-forge seaweedfs")
    keys = {"accessKey": "test-key", "secretKey": "test-secret"}
    identity = {
        "name": "team",
        "credentials": [keys],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{grpc}" for part in parts for grpc in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = [weed, "server", f"-dir={folder}", f"-ip={HOST}", f"-ip.bind={HOST}", "-s3"]
    command += [f"-s3.config={folder / 's3.json'}", "-s3.port.iceberg=0", "-master.telemetry=false"]
    command += ["-master.volumeSizeLimitMB=256", "-volume.max=100", "-volume.minFreeSpace=0"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    endpoint = f"http://{HOST}:{ports['s3.port']}"
    settings = {
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with running(command, env=os.environ | settings, cwd=folder) as process:
        until(lambda: answers(endpoint), "SeaweedFS started", process)
        assert listening(process) == {HOST}
        client = boto3.Session(*keys.values(), region_name="us-east-1").client(
            "s3", endpoint_url=endpoint
        )
        client.create_bucket(Bucket=BUCKET)
        yield settings, client


@contextmanager
def mlflow_server(database, artifacts, port, settings=None):
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", port]
    command += ["--backend-store-uri", database, "--artifacts-destination", artifacts]
    quiet = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    with running([*command, "--workers", 1], env=os.environ | quiet | (settings or {})) as process:
        until(lambda: answers(f"http://{HOST}:{port}/health"), "MLflow started", process)
        yield process


@contextmanager
def ray_cluster():
    """Gives the settings that lead to the cluster, and a function that kills its second node."""
    with TemporaryDirectory() as home:
        # Without this file Ray asks the clouds' metadata addresses, even with its statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        settings = {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # or it reports that its statistics are off
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this keeps it on loopback
            "RAY_TMPDIR": home,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
        }
        quick = {"RAY_health_check_period_ms": "1000", "RAY_health_check_initial_delay_ms": "0"}
        models = {"HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))}
        with running(
            [sys.executable, Path(__file__).parent / "team/ray_cluster.py"],
            env=os.environ | settings | quick | models | {"HOME": home},
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:

            def lose_node():
                print(file=process.stdin, flush=True)
                assert process.stdout.readline() == "lost\n"

            address = process.stdout.readline().strip()
            assert address.startswith(HOST)
            assert listening(process) == {HOST}
            yield settings | {"RAY_ADDRESS": address}, lose_node
