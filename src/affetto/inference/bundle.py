"""A model as a folder that needs nothing else: settings, plain arrays and any encoder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from affetto import models
from affetto.audio import Sound
from affetto.config import parse_kind
from affetto.errors import UserError
from affetto.evaluation.fitted import Fitted
from affetto.features.base import parse_features
from affetto.files import check_format, file_hash, read_json, write_json

FORMAT = 1
ABOUT = "bundle.json"
WEIGHTS = "weights.safetensors"


class Bundle:
    def __init__(self, folder: Path) -> None:
        if not (folder / ABOUT).is_file():
            raise UserError(f"{folder} is not a model bundle: it has no {ABOUT}.")
        try:
            self._open(folder, read_json(folder / ABOUT))
        except (UserError, ImportError):
            raise
        except Exception as error:  # JSON, safetensors and ONNX Runtime each have their own kinds
            raise UserError(f"The bundle {folder} is damaged ({error}). Fetch it again.") from None

    def _open(self, folder: Path, about: dict[str, Any]) -> None:
        check_format("bundle", folder, about["format"], FORMAT)
        if file_hash(folder / WEIGHTS) != about["weights"]:
            raise ValueError(f"{WEIGHTS} is not the file that was trained")
        self.name: str = about["name"]
        self.classes: list[str] = about["classes"]
        self.caveats: list[str] = about["caveats"]
        model = parse_kind(models.KINDS, about["model"], f"{folder}, model")
        self._fitted = Fitted.load(model, folder / WEIGHTS)
        self._extract = parse_features(about["features"], f"{folder}, features").extractor(folder)

    def features(self, sounds: Sequence[Sound]) -> list[np.ndarray]:
        return self._extract(sounds)

    def voice(self, inputs: Sequence[np.ndarray]) -> Fitted:
        """The model as adapted to the one speaker of some unlabelled clips."""
        return self._fitted.adapted(inputs)

    def probabilities(
        self, inputs: Sequence[np.ndarray], voice: Fitted | None = None
    ) -> np.ndarray:
        fitted = voice or self._fitted
        return fitted.probabilities(fitted.outputs(inputs))

    def likely(self, probabilities: np.ndarray) -> list[str]:
        """The emotions, likeliest first, that hold the true one nine times in ten."""
        chosen = self._fitted.likely(probabilities)
        return [self.classes[index] for index in np.argsort(-probabilities) if chosen[index]]

    def unfamiliar(self, inputs: Sequence[np.ndarray]) -> np.ndarray | None:
        return self._fitted.unfamiliar(self._fitted.outputs(inputs))


def write_bundle(folder: Path, fitted: Fitted, about: dict[str, Any], cache: Path) -> None:
    """`about` has the name, classes, caveats and features."""
    fitted.save(folder / WEIGHTS)
    parse_features(about["features"], "features").export(folder, cache)
    model = fitted.model.model_dump(mode="json")
    weights = file_hash(folder / WEIGHTS)
    write_json(folder / ABOUT, {"format": FORMAT, **about, "model": model, "weights": weights})
