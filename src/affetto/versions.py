"""The version of each component that computes something which is kept.

Cache keys and DVC's stages depend on these numbers, and not on source files, so a comment or a
rename recomputes nothing. Raise a number whenever the component's output changes:
`tests/test_golden.py` fails if you forget.
"""

from collections.abc import Mapping
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from affetto.distribution import BUILT_IN
from affetto.files import digest, file_hash

VERSIONS = {
    "decoding": 1,
    "readers": 3,
    "duplicates": 1,
    "splits": 1,
    "augmentation": 1,
    "conditions": 1,
    "preprocessing": 1,
    "features/whisper": 2,
    "features/wav2vec2": 1,
    "features/compare": 1,
    "features/mfcc": 1,
    "models/probe": 1,
    "models/transfer": 1,
    "models/head": 2,
    "models/svm": 1,
    "models/cnn": 2,
    "models/badr-cnn": 1,
    "models/convlstm": 1,
    "models/shi-convlstm": 1,
    "cross-validation": 3,
    "evaluation": 2,
}
# Libraries whose own algorithms, such as a codec's, shape a component's output.
LIBRARIES = {
    "decoding": ("av", "soundfile"),
    "augmentation": ("soundfile", "soxr"),
    "conditions": ("av", "soxr"),
    "preprocessing": ("soxr",),
    "features/compare": ("opensmile",),
}


def versions(*components: str) -> dict[str, str]:
    """The versions of these components and of their libraries, for a cache key."""
    libraries = {name: version(name) for part in components for name in LIBRARIES.get(part, ())}
    return {part: str(VERSIONS[part]) for part in components} | libraries


def kind_versions(family: str, kind: str, kinds: Mapping[str, str]) -> dict[str, str]:
    """The same for a kind of features or model. One with no number goes by its source file."""
    if (family, kind) == ("models", "transfer"):
        heads = [file_hash(x) for head in BUILT_IN.values() for x in head.glob("*.safetensors")]
        return versions("models/probe", "models/transfer") | {"heads": digest(heads)}
    if (component := f"{family}/{kind}") in VERSIONS:
        return versions(component)
    module = find_spec(kinds[kind].partition(":")[0])
    assert module and module.origin, f"{kinds[kind]} is not there"
    return {component: file_hash(Path(module.origin))}
