"""What a bundle knows of its training clips, so that no evaluation scores it on them."""

from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from affetto.config import Settings
from affetto.data.manifest import Manifest, Origin
from affetto.data.origins import PUBLIC_CASTS
from affetto.data.speakers import may_share_speakers
from affetto.distribution import BUILT_IN
from affetto.evaluation.cross_corpus import FINAL, TrainingSet, speaker_keys
from affetto.evaluation.results import Provenance
from affetto.files import digest, read_json, write_json

FILE = "training.json"


class TrainingRecord(Settings):
    """Hashes alone: a bundle holds neither a sound nor a name."""

    provenance: Provenance
    sounds: list[str] = []  # noqa: RUF012
    speakers: dict[str, list[str]] = {}  # noqa: RUF012  # by corpus

    @classmethod
    def of(cls, provenance: Provenance, training: TrainingSet) -> Self:
        clips = speaker_keys(training.clips[training.trained[FINAL]], provenance.origins)
        named = clips[clips["key"] != ""].groupby("corpus")["key"]
        speakers = {corpus: sorted(map(digest, set(keys))) for corpus, keys in named}
        return cls(provenance=provenance, sounds=sorted(set(clips["audio"])), speakers=speakers)

    @classmethod
    def unknown(cls, name: str, classes: list[str]) -> Self:
        """For a bundle of format 1, which keeps no record."""
        about = {"parameters": {"model": {}}, "data": {}, "code": "", "origins": []}
        return cls(provenance={"experiment": name, "classes": classes, "protocol": ""} | about)  # type: ignore[arg-type]

    def write(self, bundle: Path) -> None:
        write_json(bundle / FILE, self.model_dump(mode="json"))

    @classmethod
    def read(cls, bundle: Path) -> Self | None:
        return cls(**read_json(bundle / FILE)) if (bundle / FILE).exists() else None

    @classmethod
    def built_in(cls, name: str) -> Self:
        return cls(**read_json(BUILT_IN[name] / FILE))

    @property
    def caution(self) -> str:
        if not self.sounds:
            return "This bundle does not list its training clips, so any of these may be one."
        return "A bundle cannot tell a re-encoded training clip under another speaker's name."

    def _related(self, origin: Origin, trained: Origin) -> bool:
        """A built-in model knows many numbered speakers, and a user's `01` is none of them."""
        if self.provenance.experiment in BUILT_IN and trained.cast in PUBLIC_CASTS:
            return origin.cast == trained.cast
        return may_share_speakers(origin, trained)

    def assign(self, clips: Manifest, origins: list[Origin]) -> pd.DataFrame:
        """As `assign_models` does, where there is no fold to fall back on."""
        clips = speaker_keys(clips, origins)
        copy = clips["audio"].isin(self.sounds).groupby(clips["recording"]).transform("any")
        named, hashes = clips["key"] != "", clips["key"].map(digest)
        known = named & copy.groupby(clips["speaker"]).transform("any")
        for trained in self.provenance.origins:
            related = [origin.name for origin in origins if self._related(origin, trained)]
            known |= clips["corpus"].isin(related) & hashes.isin(
                self.speakers.get(trained.name, [])
            )
        kinds = {"copy": copy, "known": known, "unnamed": ~named | (not self.sounds)}
        kind = np.select([*kinds.values()], [*kinds], "new")
        fold = np.where(copy | known, np.nan, FINAL)
        assigned = pd.DataFrame({"fold": fold, "kind": kind}, clips.index)
        return without_pretraining(assigned, clips, origins, self.provenance)


def without_pretraining(
    assigned: pd.DataFrame, clips: Manifest, origins: list[Origin], provenance: Provenance
) -> pd.DataFrame:
    """A speaker is not new to a model that starts from a built-in one which heard them."""
    if not provenance.start:
        return assigned
    earlier = TrainingRecord.built_in(provenance.start).assign(clips, origins)
    heard = earlier["fold"].isna() & assigned["kind"].isin(["new", "unnamed"])
    return assigned.mask(heard, earlier, axis=0)
