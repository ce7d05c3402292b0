"""Speech emotion recognition: a library, and a reproducible pipeline on top of it."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from affetto.distribution import VERSION, needs_libraries

if TYPE_CHECKING:
    from affetto.api import cross_validate, embed, evaluate, fit
    from affetto.data.dataset import Dataset
    from affetto.embedder import Embedder
    from affetto.evaluation.comparison import compare
    from affetto.exploration.corrections import doubtful
    from affetto.exploration.explanation import explain
    from affetto.exploration.inspection import inspect
    from affetto.exploration.listening import listen
    from affetto.exploration.picking import pick
    from affetto.exploration.prosody import sensitivity
    from affetto.inference.drift import drift
    from affetto.inference.recognizer import Recognizer

__all__ = [
    "Dataset",
    "Embedder",
    "compare",
    "cross_validate",
    "doubtful",
    "drift",
    "embed",
    "evaluate",
    "explain",
    "fit",
    "inspect",
    "listen",
    "load",
    "pick",
    "sensitivity",
]
__version__ = VERSION

# Each is imported when it is first used, so that prediction needs none of their libraries.
_HOMES = {
    "inspect": "exploration.inspection",
    "listen": "exploration.listening",
    "doubtful": "exploration.corrections",
    "explain": "exploration.explanation",
    "sensitivity": "exploration.prosody",
    "compare": "evaluation.comparison",
    "drift": "inference.drift",
    "pick": "exploration.picking",
    "Dataset": "data.dataset",
    "Embedder": "embedder",
}

# ONNX Runtime reports to its makers unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def load(name_or_path: str | os.PathLike[str] | None = None) -> "Recognizer":
    """Load a model to predict with.

    Args:
        name_or_path: `general` or `general-open`, which are built in; the folder of a bundle; or,
            in a workspace, the name of an experiment. By default it is the workspace's champion,
            or else its `whisper`. With no workspace, or no model in it, it is `general`.

    >>> import affetto
    >>> affetto.fit(affetto.Dataset.read("labels.csv"), "compare-svm").save("calls-model")
    >>> affetto.load("calls-model").bundle.classes
    ['neutral', 'happiness', 'sadness', 'anger']
    """
    from affetto.inference.recognizer import Recognizer
    from affetto.pipeline.workspace import find_bundle

    return Recognizer.load(find_bundle(name_or_path))


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with needs_libraries(f"`affetto.{name}`"):
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
