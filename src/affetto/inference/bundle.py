"""A model as a folder that needs nothing else: settings, plain arrays and any encoder."""

from pathlib import Path
from typing import Any

from affetto import models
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
        self.fitted = Fitted.load(model, folder / WEIGHTS)
        self.features = parse_features(about["features"], f"{folder}, features").extractor(folder)


def write_bundle(folder: Path, fitted: Fitted, about: dict[str, Any], cache: Path) -> None:
    """`about` has the name, classes, caveats and features."""
    fitted.save(folder / WEIGHTS)
    parse_features(about["features"], "features").export(folder, cache)
    model = fitted.model.model_dump(mode="json")
    weights = file_hash(folder / WEIGHTS)
    write_json(folder / ABOUT, {"format": FORMAT, **about, "model": model, "weights": weights})
