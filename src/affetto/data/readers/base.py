"""What the pipeline and `affetto add` ask of a corpus reader."""

import shutil
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from affetto.config import Settings
from affetto.data.manifest import Origin
from affetto.data.origins import known_origin
from affetto.errors import Faults


@dataclass(frozen=True)
class Entry:
    """A clip as its corpus lists it."""

    name: str  # of its file, as a path within the corpus
    file: Path  # where that lies now
    emotion: str
    speaker: str = ""
    gender: str = ""
    sentence: str = ""
    start: float | None = None
    end: float | None = None
    channel: int | None = None  # from 0; with none, the mix of all
    row: int | None = None  # in a table
    table: str = ""  # which lists it
    rater: str = ""  # if each rater of the clip has an entry
    votes: tuple[str, ...] = ()  # if one entry has the labels of several raters
    extra: dict[str, str] = field(default_factory=dict, compare=False)  # the user's own columns

    @property
    def clip(self) -> str:
        channel = "" if self.channel is None else f"@{self.channel}"
        if self.start is None and self.end is None:
            return self.name + channel
        end = "" if self.end is None else f"{self.end:.3f}"
        return f"{self.name}#{self.start or 0:.3f}-{end}{channel}"

    @property
    def place(self) -> str:
        """Where a user finds it, to begin a message with."""
        return f"{self.table}, row {self.row} ({self.name})" if self.row else self.clip


class Corpus(Settings):
    """An entry of `corpora` in params.yaml."""

    raw: str  # its folder in data/raw
    kind: str
    # Whose voices these are. Corpora that give different names have no speaker in common.
    voices: str | None = Field(default=None, pattern=r"^[\w-]+$")
    credit: str | None = None
    licence: str | None = None
    acted: bool | None = None
    demo: bool | None = None
    # New names for labels or, as `speaker:ann`, for other values. An empty one leaves clips out.
    map: dict[str, Annotated[str, BeforeValidator(lambda new: "" if new is None else new)]] = {}  # noqa: RUF012
    any_labels: bool = False  # take classes that look like splits, speakers or ratings
    added_with: dict[str, Any] = {}  # noqa: RUF012  # the options that `affetto add` takes again

    @abstractmethod
    def entries(self, folder: Path, faults: Faults) -> list[Entry]:
        """The clips that the settings choose. What is wrong with the others goes to `faults`."""

    def fitted_to(self, folder: Path) -> tuple[Self, list[str]]:
        """The settings with which `affetto add` takes this copy, and what a user should know."""
        return self, []

    def cast(self) -> str:
        """Corpora with the same cast mean the same person by the same speaker name."""
        return self.raw

    def origin(self, name: str, entries: list[Entry]) -> Origin:
        given = self.model_dump(include=set(Origin.model_fields), exclude_none=True)
        known = known_origin({entry.file for entry in entries}, self.kind)
        stated = {entry.extra.get(name) for entry in entries for name in ("license", "licence")}
        known.setdefault("licence", "; ".join(sorted(filter(None, stated))))
        known["cast"] = self.voices or known["cast"] or self.cast()
        return Origin(name=name, **known | given)

    def copy_in(self, source: Path, entries: list[Entry], target: Path) -> "Corpus":
        """Copy the corpus, and give the settings that read the copy."""
        # With the clips that `map` leaves out, so that it can be changed in params.yaml.
        copy_sounds(self.entries(source, Faults()), target)
        return self


def copy_sounds(entries: list[Entry], target: Path) -> None:
    copy_files({entry.name: entry.file for entry in entries}, target)


def copy_files(
    files: dict[str, Path], target: Path, copy: Callable[[Path, Path], object] = shutil.copyfile
) -> None:
    for name, file in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        copy(file, target / name)
