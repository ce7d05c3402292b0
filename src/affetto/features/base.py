"""What the pipeline and a bundle ask of a feature set."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from affetto.audio import Sound
from affetto.audio.preprocessing import DEFAULTS, Preprocessing
from affetto.config import Settings, parse_kind
from affetto.errors import UserError
from affetto.features import KINDS
from affetto.versions import kind_versions, versions

Extractor = Callable[[Sequence[Sound]], list[np.ndarray]]


class Features(Settings):
    """How sounds become arrays of frames by width. These settings travel in the bundle."""

    kind: str
    threaded: ClassVar[bool] = True  # false where one call fills the cores
    libraries: ClassVar[tuple[str, ...]] = ()  # those that a bundle imports only as it predicts
    # Private, since params.yaml does not set it and an experiment's recipe does not list it.
    _preprocessing: Preprocessing = DEFAULTS

    @property
    def preprocessing(self) -> Preprocessing:
        return self._preprocessing

    def with_preprocessing(self, preprocessing: Preprocessing) -> Self:
        features = self.model_copy()
        features._preprocessing = preprocessing
        return features

    def on(self, accelerator: str) -> Self:
        """Ready for a stage's work, here or on a cluster, as `compute.accelerator` allows."""
        return self

    @abstractmethod
    def extract(self, sounds: Sequence[Sound]) -> list[np.ndarray]:
        """An array for each sound, whatever its rate, and whatever else is in the batch."""

    def identity(self) -> Any:
        """All that decides the arrays, beside the sound. An encoder counts by its content."""
        code = versions("preprocessing") | kind_versions("features", self.kind, KINDS)
        settings = self.model_dump(mode="json", exclude={"encoder", "layer_choices"})
        return settings, self.preprocessing.model_dump(), self.files(), code

    def files(self) -> str:
        """A hash of the encoder's files, if there is one, which are downloaded if need be."""
        return ""

    def local_files(self) -> str | None:
        """The same with no download: None where the encoder is not on this machine."""
        return self.files()

    def files_differ(self, earlier: str) -> bool:
        """Whether the encoder on this machine is known to be another than a recorded one."""
        return self.local_files() not in (None, earlier)

    def check_files(self, earlier: str) -> None:
        if self.files_differ(earlier):
            raise UserError(
                "The encoder has changed since the features were computed. "
                "`affetto run` computes them again."
            )

    def export(self, bundle: Path, cache: Path) -> None:
        """Put into a bundle whatever `extractor` needs in order to work offline."""

    def extractor(self, bundle: Path) -> Extractor:
        return self.extract


def parse_features(entry: dict[str, Any], where: str) -> Features:
    """An entry of `features`, less the `clips` that it is computed on."""
    return parse_kind(KINDS, {key: entry[key] for key in entry.keys() - {"clips"}}, where)
