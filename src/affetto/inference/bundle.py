"""A model as a folder that needs nothing else: settings, plain arrays and any encoder."""

import shutil
import zlib
from math import isfinite
from pathlib import Path
from typing import Any

from affetto import models
from affetto.audio.preprocessing import Preprocessing
from affetto.config import parse, parse_kind
from affetto.distribution import needs_libraries, require
from affetto.errors import UserError
from affetto.features.base import parse_features
from affetto.features.excerpts import user_cache
from affetto.files import atomic_write, check_format, digest, file_hash, read_json, write_json
from affetto.models.calibration import Calibrated, CalibratedClassifier, CalibratedRegressor

FORMAT = 3  # 2 for a classifier, which every release since that format can open
ABOUT = "bundle.json"
WEIGHTS = "weights.safetensors"
# What a bundle was trained with where it does not say. Never change a value here.
FORMAT_1_PREPROCESSING = {
    "offset_limit": 0.05,
    "drift_limit": 0.25,
    "shortest_seconds": 0.1,
    "window_seconds": 0.025,
    "margin_seconds": 0.05,
    "speech_range_db": 35,
    "sure_speech_db": 13,
    "noise_quantile": 0.1,
    "above_noise_db": 6,
    "level_rms": 0.05,
    "chunk_seconds": 29,
    "tail_samples": 1600,
    "mel_range_db": 80,
}


class Bundle:
    def __init__(self, folder: Path) -> None:
        if not (folder / ABOUT).is_file():
            raise UserError(f"{folder} is not a model bundle: it has no {ABOUT}.")
        try:
            with needs_libraries(f"The model {folder}"):
                self._open(folder, read_json(folder / ABOUT))
        except (UserError, ImportError):
            raise
        except Exception as error:  # JSON, safetensors and ONNX Runtime each have their own kinds
            built_in = folder.is_relative_to(user_cache())
            way_out = "Delete it, and it is built anew" if built_in else "Fetch it again"
            raise UserError(f"The bundle {folder} is damaged ({error}). {way_out}.") from None

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        """ONNX Runtime's sessions cannot be pickled, so another process opens the folder anew."""
        return Bundle, (self.folder,)

    def _open(self, folder: Path, about: dict[str, Any]) -> None:
        check_format("bundle", folder, about["format"], FORMAT)
        _verify(folder, about)
        self.folder = folder.absolute()
        self.name: str = about["name"]
        self.classes: list[str] = about["classes"]
        self.target: str = about.get("target", "")  # what a regressor rates
        self.caveats: list[str] = about["caveats"]
        model = parse_kind(models.KINDS, about["model"], f"{folder}, model")
        calibrated = CalibratedRegressor if self.target else CalibratedClassifier
        self.classifier: Any = calibrated.load(model, folder / WEIGHTS)
        constants = FORMAT_1_PREPROCESSING | about.get("preprocessing", {})
        preprocessing = parse(Preprocessing, constants, f"{folder}, preprocessing")
        features = parse_features(about["features"], f"{folder}, features")
        require(*features.libraries)
        self.features = features.with_preprocessing(preprocessing).extractor(folder)

    @property
    def scale(self) -> tuple[float, float] | None:
        """The lowest and the highest rating that a calibrated regressor gives."""
        known = self.target and isfinite(self.classifier.lowest)
        return (self.classifier.lowest, self.classifier.highest) if known else None

    def copy_to(self, folder: Path) -> None:
        """Only a folder that is empty or not there yet, so that nobody's files are replaced."""
        if folder.is_symlink() or (folder.exists() and (folder.is_file() or any(folder.iterdir()))):
            raise UserError(f"{folder} is there already. Remove it, or choose another folder.")
        with atomic_write(folder) as draft:
            shutil.copytree(self.folder, draft, copy_function=shutil.copyfile)


def write_bundle(folder: Path, classifier: Calibrated, about: dict[str, Any], cache: Path) -> None:
    """`about` has the name, classes, caveats, features and any target. The card comes later."""
    classifier.save(folder / WEIGHTS)
    features = parse_features(about["features"], "features")
    features.export(folder, cache)
    about = {
        "format": FORMAT if about.get("target") else 2,
        **about,
        "preprocessing": features.preprocessing.model_dump(),
        "model": classifier.model.model_dump(mode="json"),
    }
    seal(folder, about)


def seal(folder: Path, about: dict[str, Any]) -> None:
    """Write the bundle's description, with a checksum of each file but its card."""
    own = {folder / ABOUT, folder / "README.md"}
    files = sorted(path for path in folder.rglob("*") if path.is_file() and path not in own)
    about = about | {"crc32": {path.relative_to(folder).as_posix(): _crc32(path) for path in files}}
    write_json(folder / ABOUT, about | {"checksum": _checksum(about)})


def _verify(folder: Path, about: dict[str, Any]) -> None:
    if about["format"] == 1:
        intact = {WEIGHTS: file_hash(folder / WEIGHTS) == about["weights"]}
    elif about["checksum"] != _checksum(about):
        intact = {ABOUT: False}
    else:
        intact = {name: _crc32(folder / name) == crc for name, crc in about["crc32"].items()}
    if changed := [name for name in intact if not intact[name]]:
        raise ValueError(f"{changed[0]} is not the file that was trained")


def _checksum(about: dict[str, Any]) -> str:
    """The name decides no answer, so a bundle may be given another."""
    return digest({key: about[key] for key in about.keys() - {"name", "checksum"}})


def _crc32(path: Path) -> str:
    """It finds damage several times sooner than MD5, and every load reads the whole encoder."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 18):
            crc = zlib.crc32(block, crc)
    return f"{crc:08x}"
