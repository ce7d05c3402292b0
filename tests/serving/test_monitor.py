import shutil

import pytest
import soundfile
from fastapi.testclient import TestClient
from made_bundles import CLASSES, random_probe, recordings

from affetto.audio.conditions import noise
from affetto.errors import UserError
from affetto.inference.drift import drift, profile
from affetto.serving.app import create_app
from affetto.serving.current import Current
from affetto.serving.guard import Limits
from affetto.serving.metrics import Metrics

LIMITS = Limits(10, 60, 4)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("monitor")
    profile(random_probe(home / "model"), recordings(home / "usual")).save(home / "r.safetensors")
    return home


def test_the_server_measures_drift_as_the_report_does_and_only_for_the_token(home):
    batch = recordings(home / "noisy", seed=1, alter=noise)
    expected = drift(random_probe(home / "same"), batch, home / "r.safetensors")
    with TestClient(create_app(str(home / "model"), "key", LIMITS, home / "r.safetensors")) as api:
        assert api.get("/drift").status_code == 401
        api.headers["Authorization"] = "Bearer key"
        assert api.get("/drift").json()["drifted"] is None
        assert "affetto_drifted" not in api.get("/metrics").text
        for file in batch.iterdir():
            api.post("/predict", files={"file": file.read_bytes()}).raise_for_status()
        report, metrics = api.get("/drift"), api.get("/metrics").text
    assert report.json()["drifted"] is expected.drifted is True
    assert report.json()["shift"] == pytest.approx(expected.shift, rel=0.1)
    assert len(report.content) < 600  # no sums of features
    assert "affetto_drifted 1.0" in metrics
    assert 'affetto_drift_recordings{side="batch"} 20.0' in metrics


def test_a_stream_counts_as_one_recording(home):
    samples, rate = soundfile.read(home / "usual/s0_0.wav", dtype="int16")
    with TestClient(create_app(str(home / "model"), None, LIMITS)) as api:
        with api.websocket_connect("/stream") as socket:
            socket.send_json({"sample_rate": rate})
            socket.send_bytes((samples.tobytes() + bytes(2 * rate)) * 2)
            socket.send_text("end")
            kinds = [socket.receive_json()["type"] for _ in range(4)]
        report = api.get("/drift").json()
    assert kinds == ["ready", "segment", "segment", "end"]
    assert (report["batch"]["recordings"], report["reference"]) == (1, None)


def test_a_reference_of_other_features_stops_the_start_but_not_a_new_champion(home, tmp_path):
    served = shutil.copytree(home / "model", tmp_path / "served")
    current = Current(str(served), Metrics(), home / "r.safetensors")
    before = current.served
    random_probe(served, trim=False)
    current.refresh()
    assert current.served.version != before.version
    assert before.monitor.reference
    assert current.served.monitor.reference is None
    with pytest.raises(UserError, match="other features"):
        Current(str(served), Metrics(), home / "r.safetensors")


def test_what_one_caller_asks_for_does_not_move_the_shares_of_answers(home):
    files = {"file": (home / "usual/s0_0.wav").read_bytes()}
    with TestClient(create_app(str(home / "model"), None, LIMITS)) as api:
        own = api.post("/predict", files=files).json()["emotion"]
        others = ",".join(set(CLASSES) - {own})
        assert api.post(f"/predict?emotions={others}", files=files).json()["emotion"] != own
        assert api.get("/drift").json()["batch"]["answers"][own] == pytest.approx(1)
