"""The folds that speakers were given, kept so that they hold as a corpus grows."""

from pathlib import Path
from typing import Any

from pydantic import PositiveInt, ValidationError

from affetto.config import Settings
from affetto.errors import UserError
from affetto.evaluation.splits.settings import SplitSettings
from affetto.files import write_json


class Memory(Settings):
    settings: dict[str, Any]
    folds: dict[str, PositiveInt]


def recall(path: Path, settings: SplitSettings) -> dict[str, int]:
    """Nothing, once the settings have changed."""
    if not path.exists():
        return {}
    try:
        memory = Memory.model_validate_json(path.read_bytes())
    except ValidationError:
        raise UserError(
            f"{path} is damaged. Restore it from git, or delete it to deal the folds anew."
        ) from None
    return memory.folds if memory.settings == _dealt_by(settings) else {}


def remember(path: Path, settings: SplitSettings, folds: dict[str, int]) -> None:
    write_json(path, Memory(settings=_dealt_by(settings), folds=folds).model_dump())


def _dealt_by(settings: SplitSettings) -> dict[str, Any]:
    return settings.model_dump(mode="json", exclude={"tested"}, exclude_defaults=True)
