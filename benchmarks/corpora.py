"""The five corpora that the benchmarks of drift and of picking draw from."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import affetto
from affetto.audio.conditions import CONDITIONS
from affetto.data.selection import sampling_order
from affetto.evaluation.results import Provenance
from affetto.features.base import Features
from affetto.features.store import extract_features
from affetto.files import read_json
from affetto.models.calibration import CalibratedClassifier
from affetto.shards import cache_folder

LANGUAGES = {
    "ravdess": "English",
    "nemo": "Polish",
    "crema-d": "English",
    "banglaser": "Bangla",
    "emodb": "German",
}
TUNING = ("ravdess", "nemo")  # every setting was chosen on these, and checked on the others


def read(folder: Path, name: str) -> affetto.Dataset:
    """In an order of which any beginning is spread over the speakers and the emotions."""
    data = affetto.Dataset.read(folder / name, name)
    frame = data.frame[data.frame["emotion"] != "boredom"].replace({"emotion": {"calm": "neutral"}})
    return replace(data, frame=frame.loc[sampling_order(frame)].reset_index(drop=True))


def embeddings(
    data: affetto.Dataset, features: Features, most: int, condition: str | None = None
) -> np.ndarray:
    """Of the first clips, kept in AFFETTO_CACHE."""
    data = replace(data, frame=data.frame[:most])
    alter = CONDITIONS[condition] if condition else None
    arrays = extract_features(data, features, cache_folder(None), alter)
    return np.array([arrays[audio][0] for audio in data.frame["audio"]], np.float32)


def left_out(workspace: Path, name: str) -> tuple[CalibratedClassifier, Provenance]:
    """The probe that `make general` trained as it did `general`, but without this corpus."""
    folds = pd.read_csv(workspace / "data/splits/general/folds.csv")
    (fold,) = folds["fold"][folds["clip"].str.startswith(f"{name}/")].unique()
    fits = workspace / "data/fits/general"
    provenance = Provenance(**read_json(fits / "record.json"))
    return CalibratedClassifier.load(provenance.model, fits / f"fold{fold}.safetensors"), provenance
