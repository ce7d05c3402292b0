import shutil

import pytest

from affetto.errors import UserError
from affetto.files import read_json, write_json
from affetto.inference.bundle import Bundle


@pytest.mark.parametrize("name", ["whisper", "compare-svm", "cnn"])
def test_a_bundle_holds_no_pickle(trained, name):
    kinds = {path.suffix for path in trained.bundle(name).iterdir()}
    assert {".json", ".md", ".safetensors"} <= kinds <= {".json", ".md", ".safetensors", ".onnx"}


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained.bundle("whisper"), tmp_path / "m", copy_function=shutil.copyfile)


def test_a_newer_bundle_is_refused_by_name(folder):
    write_json(folder / "bundle.json", read_json(folder / "bundle.json") | {"format": 99})
    with pytest.raises(UserError, match="bundle has format 99"):
        Bundle(folder)


@pytest.mark.parametrize("name", ["bundle.json", "weights.safetensors", "encoder.onnx"])
def test_a_bundle_that_was_cut_short_says_so(folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:-200])
    with pytest.raises(UserError, match="is damaged"):
        Bundle(folder)
