"""What the pipeline and a bundle ask of a feature set."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np

from affetto.audio import Sound
from affetto.config import Settings

Extractor = Callable[[Sequence[Sound]], list[np.ndarray]]


class Features(Settings):
    """How sounds become arrays of frames by width. These settings travel in the bundle."""

    kind: str
    threaded: ClassVar[bool] = True  # false where one call fills the cores

    @abstractmethod
    def extract(self, sounds: Sequence[Sound]) -> list[np.ndarray]:
        """An array for each sound, whatever its rate, and whatever else is in the batch."""

    def export(self, bundle: Path, cache: Path) -> None:
        """Put into a bundle whatever `extractor` needs in order to work offline."""

    def extractor(self, bundle: Path) -> Extractor:
        return self.extract
