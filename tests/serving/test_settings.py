import pytest
from fastapi.testclient import TestClient
from made_bundles import random_probe, recordings

from affetto.serving.app import create_app
from affetto.serving.guard import Limits


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    home = tmp_path_factory.mktemp("settings")
    random_probe(home / "model")
    clip = next(recordings(home / "clips", 1).iterdir()).read_bytes()
    with TestClient(create_app(str(home / "model"), None, Limits(10, 60, 4))) as api:
        files = {"file": clip, "neutral": clip}
        yield lambda **settings: api.post("/predict", files=files, **settings).json()


@pytest.mark.parametrize("name", ["timeline", "waveform", "baseline"])
def test_a_switch_works_in_the_form_as_in_the_query(post, name):
    assert post(data={name: "true"}) == post(params={name: "true"}) != post()
    assert post(data={name: "false"}) == post()
    assert "true or false" in post(data={name: "perhaps"})["error"]
