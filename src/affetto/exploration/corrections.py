"""Labels that may be wrong, a person's corrections of them, and the corrected table."""

import shlex
import threading
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from affetto.data.dataset import Dataset
from affetto.data.labels import in_order
from affetto.data.manifest import CHANNEL, COLUMNS, Manifest, channels, is_original
from affetto.errors import UserError
from affetto.evaluation.results import Result
from affetto.files import check_format, read_json, write_json

FORMAT = 1
LEAVE_OUT = ""
SIDES = {"0": "left", "1": "right"}  # a lone 1 could be either


def doubtful(result: Result) -> pd.DataFrame:
    """A result's clips, with the labels that are most likely to be wrong first.

    They are ranked by self-confidence, as in confident learning: the probability that a model which
    did not train on the clip gives to its label.

    Args:
        result: From `cross_validate` or `evaluate`.

    Returns:
        The rows of `result.predictions`, with that probability as `self_confidence`.

    >>> result = cross_validate(Dataset.read("labels.csv"), "compare-svm", split={"folds": 2})
    >>> doubtful(result)["self_confidence"].is_monotonic_increasing
    True
    """
    if not isinstance(result, Result):
        raise UserError("Give a result, from `affetto.cross_validate` or `affetto.evaluate`.")
    if target := result.provenance.task.target:
        raise UserError(
            f"{result.name} rates {target}, and labels are heard and corrected as classes. Its "
            "errors are `predicted` less `label`, among its predictions."
        )
    rows = result.predictions
    probabilities = rows.filter(regex="^p_")
    places = probabilities.columns.get_indexer("p_" + rows["label"].astype(str))
    if (places < 0).any():
        raise UserError(f"{result.name} does not give probabilities of classes. Choose another.")
    own = probabilities.to_numpy()[np.arange(len(rows)), places]
    ranked = rows.assign(self_confidence=own).sort_values("self_confidence", kind="stable")
    return ranked.reset_index(drop=True)


@dataclass(frozen=True)
class Corrections:
    """Each is written to the file at once, with the hash of the sound that was heard."""

    data: Dataset
    path: Path
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False)

    @property
    def clips(self) -> Manifest:
        return self.data.frame[is_original(self.data.frame)].set_index("clip", drop=False)

    @property
    def emotions(self) -> list[str]:
        return in_order(filter(None, self.clips["emotion"]))

    def read(self) -> dict[str, str]:
        """The new emotion of each clip, which is empty for one to leave out."""
        sounds = self.clips["audio"].to_dict()
        stored = self._stored().items()
        return {clip: own["emotion"] for clip, own in stored if sounds.get(clip) == own["audio"]}

    def set(self, clip: str, emotion: str) -> None:
        """The corpus's own label takes a correction back."""
        clips = self.clips
        if clip not in clips.index:
            raise UserError(f'{self.data.name} has no clip "{clip}". Reload the page.')
        if emotion not in (*self.emotions, LEAVE_OUT):
            raise UserError(f'"{emotion}" is none of the emotions {", ".join(self.emotions)}.')
        with self._lock:
            stored = self._stored()
            stored[clip] = {"audio": clips.at[clip, "audio"], "emotion": emotion}
            if emotion == clips.at[clip, "emotion"]:
                del stored[clip]
            write_json(self.path, {"format": FORMAT, "corrections": stored})

    def table(self) -> pd.DataFrame:
        """Every clip with all of its columns and its corrected label, as `affetto add` takes it."""
        clips, corrected = self.clips, self.read()
        known = [
            name
            for name in ("speaker", "gender", "sentence", "start", "end")
            if clips[name].replace("", np.nan).notna().any()
        ]
        known += ["corpus"] * (clips["corpus"].nunique() > 1)
        table = clips[["path", "emotion", *known, *clips.columns.difference(list(COLUMNS), False)]]
        table = table.assign(
            path=[str((self.data.root / path).absolute()) for path in clips["path"]],
            emotion=[corrected.get(clip, own) for clip, own in clips["emotion"].items()],
            emotion_before=clips["emotion"],
        )
        if CHANNEL in table:
            table[CHANNEL] = channels(clips).replace(SIDES)
        return table[table["emotion"] != LEAVE_OUT].reset_index(drop=True)

    @property
    def name(self) -> str:
        """For the corrected corpus and its table."""
        plain = (c if c.isascii() and c.isalnum() else "-" for c in self.data.name)
        return f"{''.join(plain).strip('-') or 'corpus'}-corrected"

    @property
    def command(self) -> str:
        """The one that adds the table, with what a table cannot say about its corpus."""
        words = ["affetto", "add", self.name, f"{self.name}.csv"]
        if len(self.data.origins) == 1:
            (origin,) = self.data.origins
            about = {"--voices": origin.cast, "--credit": origin.credit}
            about["--licence"] = origin.licence
            words += [word for pair in about.items() if pair[1] for word in pair]
            words += {True: ["--acted"], False: ["--not-acted"], None: []}[origin.acted]
        if not channels(self.clips).isin(["", *SIDES]).all():
            words += ["--first-channel", "0"]
        return shlex.join(words)

    def _stored(self) -> dict[str, dict[str, str]]:
        if not self.path.exists():
            return {}
        try:
            found = read_json(self.path)
            check_format("file of corrections", self.path, found["format"], FORMAT)
            return {
                clip: {"audio": own["audio"], "emotion": own["emotion"]}
                for clip, own in found["corrections"].items()
            }
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UserError(
                f"{self.path} is not a file of corrections. Repair it, or choose another file."
            ) from None
