"""Each component gives what it gave when its version was set, so that no cache passes as current.

After a change of output, raise the component's number in `versions.py`, and run
`python tests/test_golden.py` to record the new output. It records none under an old number.
"""

import json
import os
import sys
import zlib
from functools import cache, partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pytest
import soundfile
from made_encoders import FAST, any_features
from team_work import record

import affetto
from affetto import features, models
from affetto.audio import read_sound
from affetto.audio.augmentation import EFFECTS
from affetto.audio.conditions import CONDITIONS
from affetto.audio.preprocessing import preprocess
from affetto.config import parse_kind
from affetto.data.duplicates import coherence, fingerprint
from affetto.evaluation.protocols import SplitSettings
from affetto.evaluation.splits import make_split
from affetto.models.base import Examples, Job
from affetto.models.linear_probe import LinearProbe
from affetto.shards import temporary_folder
from affetto.versions import VERSIONS

GOLDEN = Path(__file__).with_name("golden.json")
SKETCH = 8
# As a share of the output's length. Processors and libraries round differently.
TOLERANCE, ROUNDED = 0.003, {"features/whisper": 0.03, "features/compare": 0.03}
SMALL = {"epochs": 2, "frames": None, "pool": 2}
MODELS = {
    "head": {"epochs": 3},
    "cnn": {"filters": 4, "epochs": 2},
    "badr-cnn": {"filters": [2, 2, 2], **SMALL},
    "convlstm": {"filters": 2, "units": 2, "lstm_layers": 1, **SMALL},
    "shi-convlstm": {"channels": [2], **SMALL},
}
QUICK = {"features": {"kind": "mfcc", "coefficients": 4}, "inner_folds": 2}


@cache
def data():
    return affetto.Dataset.read(record(Path(mkdtemp(dir=temporary_folder())), 6, takes=1), "made")


def sound():
    return next(data().sounds())


def codes(table):
    return [[zlib.crc32(str(cell).encode()) / 2**32 for cell in row] for row in table.to_numpy()]


def decoding():
    for kind in ("WAV", "FLAC", "OGG", "MP3"):
        path = temporary_folder() / "decoding"
        soundfile.write(path, np.outer(sound().samples, [1, -0.5]), 22_050, format=kind)
        yield spectrum(read_sound(path).samples)


def spectrum(samples):
    """Codecs differ in their noise and their delay, and hardly in this."""
    bands = np.array_split(np.abs(np.fft.rfft(samples)) ** 2, 16)
    return np.sqrt([band.mean() / len(samples) for band in bands])


def duplicates():
    one, other = map(fingerprint, [sound(), CONDITIONS["room"](sound())])
    return one.ripple, [coherence(one, other)]


def splits():
    for protocol in ("speakers", "clips"):
        settings = SplitSettings(clips="made", protocol=protocol, folds=3)
        yield make_split(data().frame.assign(recording=data().frame["clip"]), settings, {}).clips[
            "fold"
        ]


def augmentation():
    for effect in EFFECTS.values():
        yield spectrum(effect(sound().samples, sound().rate, np.random.default_rng(0)))


def extracted(kind):
    usual = any_features(kind, Path(mkdtemp(dir=temporary_folder())))
    for changes in [{}, FAST] if kind == "whisper" else [{}]:
        (array,) = usual.model_copy(update=changes).extract([sound()])
        yield np.arcsinh(array.astype(float))  # ComParE's columns span many powers of ten


def logits(kind):
    rng, labels = np.random.default_rng(0), np.arange(48) % 3
    inputs = [(rng.normal(size=(16, 6)) + np.eye(6)[label]).astype(np.float32) for label in labels]
    model = parse_kind(models.KINDS, {"kind": kind, **MODELS.get(kind, {})}, kind)
    examples = Examples(inputs, labels, (np.arange(48) // 12).astype(str), 3, names=(*"abc",))
    if kind == "transfer":  # from a probe on half of the clips, with other classes
        start = LinearProbe(kind="probe").fit(Job(examples[np.arange(48) < 24], seed=0)).weights
        (fit,) = model.fit_from(start, [*"adc"], [Job(examples, seed=0)])
        return [model.logits(fit.weights, inputs)]
    return [model.logits(model.fit(Job(examples, seed=0)).weights, inputs)]


def cross_validation():
    result = affetto.cross_validate(data(), "compare-svm", split={"folds": 2}, **QUICK)
    return [result.predictions.filter(regex="^p_|set_size")]


def evaluation():
    model = affetto.fit(data().where(gender="male"), "compare-svm", **QUICK)
    result = affetto.evaluate(model, data())
    return [result.predictions.filter(regex="^p_|fold"), [result.metrics["uar_high"]]]


OUTPUTS = {
    "decoding": decoding,
    "readers": lambda: codes(data().frame[["clip", "speaker", "gender", "emotion", "seconds"]]),
    "duplicates": duplicates,
    "splits": splits,
    "augmentation": augmentation,
    "conditions": lambda: [spectrum(alter(sound()).samples) for alter in CONDITIONS.values()],
    "preprocessing": lambda: [preprocess(sound(), 8000, trim=True, level=True)],
    **{f"features/{kind}": partial(extracted, kind) for kind in features.KINDS},
    **{f"models/{kind}": partial(logits, kind) for kind in models.KINDS},
    "cross-validation": cross_validation,
    "evaluation": evaluation,
}


def sketch(component):
    """The size of each part of the output, and a few random projections of it at unit length."""
    rows = []
    for part in OUTPUTS[component]():
        values = np.ravel(np.asarray(part, float))
        length = np.linalg.norm(values)
        projections = np.random.default_rng(0).normal(size=(SKETCH, len(values))) @ values / length
        rows.append([len(values), *np.round([np.log(length), *projections], 5).tolist()])
    return rows


def agrees(component, recorded):
    found, tolerance = sketch(component), ROUNDED.get(component, TOLERANCE)
    return len(found) == len(recorded) and np.allclose(found, recorded, rtol=0, atol=tolerance)


@pytest.mark.parametrize("component", VERSIONS)
def test_a_component_gives_the_output_of_its_version(component, monkeypatch):
    monkeypatch.setenv("AFFETTO_FLOAT32", "1")
    golden = json.loads(GOLDEN.read_text())[component]
    assert golden["version"] == VERSIONS[component], "Run `python tests/test_golden.py`."
    assert agrees(component, golden["output"]), f"{component} has changed. Raise its version."


if __name__ == "__main__":
    os.environ["AFFETTO_FLOAT32"] = "1"
    earlier = json.loads(GOLDEN.read_text()) if GOLDEN.exists() else {}
    lines = []
    for component, version in VERSIONS.items():
        if (golden := earlier.get(component, {})).get("version") != version:
            golden = {"version": version, "output": sketch(component)}
        elif not agrees(component, golden["output"]):
            sys.exit(f"{component} has changed. Raise its version in src/affetto/versions.py.")
        lines.append(f"{json.dumps(component)}: {json.dumps(golden)}")
    GOLDEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")
