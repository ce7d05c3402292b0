"""Speech emotion recognition as a reproducible pipeline."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from affetto.inference.recognizer import Recognizer

# ONNX Runtime reports to its makers unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def load(name_or_path: str | os.PathLike[str] | None = None) -> "Recognizer":
    """An experiment's model, or a bundle's. By default the champion or, with none, `whisper`."""
    from affetto.inference.choice import find_bundle
    from affetto.inference.recognizer import Recognizer

    return Recognizer.load(find_bundle(name_or_path))
