"""The built-in models. Their heads come with the package, and their encoder from the Hub, once."""

import shutil
import sys
from pathlib import Path
from typing import Any

from affetto.distribution import BUILT_IN
from affetto.features.base import Features, parse_features
from affetto.features.excerpts import EXCERPTS, locking, user_cache
from affetto.files import atomic_write, digest, file_hash, read_json, write_json
from affetto.inference.bundle import ABOUT, WEIGHTS, seal
from affetto.versions import VERSIONS

HEAD = (ABOUT, WEIGHTS, "training.json")
CARD, TRAINED_ON = "README.md", "features.json"


def built_in_bundle(name: str) -> Path:
    """An ordinary bundle in the user's cache, which is put together when it is first asked for."""
    head = BUILT_IN[name]
    version = digest([file_hash(head / file) for file in (ABOUT, CARD)])
    folder = user_cache() / "models" / f"{name}-{version}"
    if not folder.is_dir():
        with locking(folder):
            if not folder.is_dir():
                _assemble(head, folder)
    return folder


def _assemble(head: Path, folder: Path) -> None:
    about = read_json(head / ABOUT)
    print(f"Setting up the model {about['name']}, once.", file=sys.stderr, flush=True)
    with atomic_write(folder) as draft:
        draft.mkdir()
        for file in (*HEAD, CARD):
            shutil.copyfile(head / file, draft / file)
        parse_features(about["features"], about["name"]).export(draft, user_cache() / "encoders")
        # The encoder is built here, and its last bits differ between kinds of processor.
        seal(draft, about)


def ship(bundle: Path, card: Path, head: Path) -> None:
    """Copy a trained bundle, less its encoder, to where the package carries it."""
    about = read_json(bundle / ABOUT)
    with atomic_write(head) as draft:
        draft.mkdir()
        for file in HEAD:
            shutil.copyfile(bundle / file, draft / file)
        shutil.copyfile(card, draft / CARD)
        write_json(draft / TRAINED_ON, fingerprint(parse_features(about["features"], "features")))


def fingerprint(features: Features) -> dict[str, Any]:
    """All that decides the features. Where it is not a head's own, that head must be rebuilt."""
    settings = features.model_dump(mode="json")
    return {
        "settings": settings,
        "preprocessing": features.preprocessing.model_dump(),
        "encoder": EXCERPTS[settings["encoder"]].sha256,
        "versions": {part: VERSIONS[part] for part in ("preprocessing", "features/whisper")},
    }
