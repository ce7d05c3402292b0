"""Drift: how far a batch of recordings lies from a reference, in the model's own features.

The shift is the squared difference of the two means over their pooled variance (Cohen's d,
squared), averaged over the features. A few new voices move the mean however many clips they give,
so the limit falls with the number of speakers, and not only with that of recordings.
"""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from affetto.errors import UserError
from affetto.files import StrPath, atomic_write, check_format, digest, file_hash, read_json
from affetto.inference.batch import Paths, as_paths, each_readable, find_recordings, find_speakers
from affetto.inference.bundle import ABOUT, WEIGHTS
from affetto.inference.prediction import Answer
from affetto.inference.recognizer import Recognizer
from affetto.models.base import one_row

FORMAT = 1
SUFFIX = ".safetensors"
FEWEST_RECORDINGS = 20
# These four were set on RAVDESS and nEMO, with the features of `whisper`.
SPEAKER_SHIFT = 0.4  # what one new voice may add
RECORDING_SHIFT = 1.2  # what one recording may add
LEAST_LIMIT = 0.1
ASSUMED_SPEAKERS = 5  # where none are named


@dataclass(frozen=True)
class Profile:
    """Weighted sums over recordings. It has one size, however many there were."""

    weight: float = 0.0
    squared_weight: float = 0.0
    moments: Any = 0.0  # two rows: the sums of the features, and of their squares
    answers: dict[str, float] = field(default_factory=dict)
    unfamiliar: float = 0.0  # NaN where the model cannot tell
    target: str | None = None  # of a regressor, whose one answer is its value
    speakers: float | None = None  # as many as would tell the same if all spoke equally often
    encoder: str = ""  # a hash of what decides the features
    model: str = ""  # and one of what decides the answers

    @classmethod
    def of_utterance(cls, features: np.ndarray, answer: Answer) -> "Profile":
        row = one_row(features).astype(float)
        unfamiliar = np.nan if answer.unfamiliar is None else float(answer.unfamiliar)
        shares = {name: float(name == answer.emotion) for name in answer.probabilities}
        answers = shares if answer.value is None else {str(answer.target): answer.value}
        return cls(1, 1, np.array([row, row**2]), answers, unfamiliar, answer.target)

    def __add__(self, other: "Profile") -> "Profile":
        names = self.answers | other.answers
        return replace(
            self,
            weight=self.weight + other.weight,
            squared_weight=self.squared_weight + other.squared_weight,
            moments=self.moments + other.moments,
            answers={n: self.answers.get(n, 0) + other.answers.get(n, 0) for n in names},
            unfamiliar=self.unfamiliar + other.unfamiliar,
            target=other.target or self.target,
        )

    def __mul__(self, factor: float) -> "Profile":
        return replace(
            self,
            weight=self.weight * factor,
            squared_weight=self.squared_weight * factor**2,
            moments=self.moments * factor,
            answers={name: total * factor for name, total in self.answers.items()},
            unfamiliar=self.unfamiliar * factor,
        )

    def as_one_recording(self) -> "Profile":
        """So that a long call counts no more than a short one."""
        return replace(self * (1 / self.weight), squared_weight=1) if self.weight else self

    @property
    def recordings(self) -> int:
        """As many as would tell the same if all had the same weight."""
        return round(self.weight**2 / self.squared_weight) if self.weight else 0

    def save(self, path: StrPath) -> None:
        """Write it as a reference, to a new file whose name ends in `.safetensors`."""
        check_new_summary(path := Path(path).expanduser())
        _check_enough(self, "A reference")
        about = {name: value for name, value in vars(self).items() if name != "moments"}
        with atomic_write(path) as draft:
            metadata = {"format": str(FORMAT), "profile": json.dumps(about)}
            draft.write_bytes(save({"moments": self.moments}, metadata))

    @classmethod
    def load(cls, path: Path) -> "Profile":
        try:
            with safe_open(path, "numpy") as file:
                about = file.metadata()
                check_format("summary", path, int(about["format"]), FORMAT)
                return cls(**json.loads(about["profile"]), moments=file.get_tensor("moments"))
        except (SafetensorError, OSError, KeyError, TypeError, ValueError):
            raise UserError(
                f"{path} is not a summary of recordings. Write one with `affetto drift --save`."
            ) from None


@dataclass(frozen=True)
class Side:
    """What a report tells of the batch, or of the reference."""

    recordings: int
    speakers: float | None  # None where they are not named
    unfamiliar: float | None  # the share that is unlike the model's training data
    answers: dict[str, float]  # the share of each emotion, or the mean of a regressor's target
    target: str | None

    @classmethod
    def of(cls, profile: Profile) -> "Side":
        mean = profile.as_one_recording()
        unfamiliar = None if np.isnan(mean.unfamiliar) or not mean.weight else mean.unfamiliar
        return cls(profile.recordings, profile.speakers, unfamiliar, mean.answers, profile.target)

    def cells(self) -> dict[str, str]:
        speakers = f"{self.speakers:.1f}" if self.speakers else "unnamed"
        cells = {"Recordings": f"{self.recordings:,}", "Speakers": speakers}
        if self.unfamiliar is not None:
            cells["Unfamiliar"] = f"{self.unfamiliar:.0%}"
        form = ".2f" if self.target else ".0%"
        return cells | {name: format(mean, form) for name, mean in self.answers.items()}


@dataclass(frozen=True)
class Drift:
    """The first three are None with no reference, or with too few recordings to judge."""

    drifted: bool | None
    shift: float | None
    limit: float | None
    batch: Side
    reference: Side | None

    @classmethod
    def between(cls, batch: Profile, reference: Profile | None) -> "Drift":
        sides = Side.of(batch), Side.of(reference) if reference else None
        if not reference or batch.recordings < FEWEST_RECORDINGS:
            return cls(None, None, None, *sides)
        means, squares = np.stack([x.moments / x.weight for x in (batch, reference)], axis=1)
        # The second term lies above rounding, and keeps a feature that never varies at zero.
        variance = (squares - means**2 + 1e-9 * squares).mean(axis=0) + 1e-30
        shift = float(np.mean((means[0] - means[1]) ** 2 / variance))
        limit = _limit(batch, reference)
        return cls(shift > limit, shift, limit, *sides)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        if self.drifted is None or self.reference is None:
            return "There is no reference, or there are too few recordings."
        verdict, place = ("Drift", "over") if self.drifted else ("No drift", "within")
        sides = self.reference.cells(), self.batch.cells()
        rows = [("", "Reference", "Batch")]
        rows += [
            (name, sides[0].get(name, "?"), sides[1].get(name, "?")) for name in sides[1] | sides[0]
        ]
        width = max(len(name) for name, _, _ in rows)
        lines = [
            f"{verdict}: the shift is {self.shift:.3f}, {place} the limit of {self.limit:.3f}.\n"
        ]
        lines += [f"{name:{width}}{usual:>11}{new:>9}" for name, usual, new in rows]
        if not (self.reference.speakers and self.batch.speakers):
            lines.append(
                "\nThe limit rests on a guess at how many speak. Name them with --pattern."
            )
        return "\n".join(lines)


@dataclass
class Tally:
    profile: Profile = field(default_factory=Profile)


@dataclass(frozen=True, repr=False)
class Observed(Recognizer):
    """A recognizer for one recording or stream, which sums up the utterances that it answers.

    It counts the model's own answers, as a reference does, whatever one caller has made of it.
    """

    tally: Tally = field(default_factory=Tally)

    @classmethod
    def of(cls, recognizer: Recognizer) -> "Observed":
        return cls(**vars(recognizer))

    @property
    def profile(self) -> Profile:
        return self.tally.profile.as_one_recording()

    def _classify_features(self, features: np.ndarray) -> Answer:
        own = answer = super()._classify_features(features)
        if self.classifier is not self.bundle.classifier:
            own = Recognizer(self.bundle, self.bundle.classifier)._classify_features(features)
        self.tally.profile += Profile.of_utterance(features, own)
        return answer


def drift(
    model: Recognizer,
    batch: Paths | Profile,
    reference: Paths | Profile,
    *,
    pattern: str | None = None,
) -> Drift:
    """Compare recordings with a reference.

    Args:
        model: From `load` or `fit`.
        batch: Files and folders, a saved summary, or the result of `profile`.
        reference: The same, of recordings on which the model is known to work.
        pattern: Finds the speaker in each file's path, as in `{speaker}_*`.

    Returns:
        `drifted`, which is whether `shift` is over `limit`, and for `batch` and `reference` the
        share of each answer and of unfamiliar speech.
    """
    usual = read_reference(model, reference, pattern)
    new = profile(model, batch, pattern=pattern)
    _check_enough(new, "The batch")
    return Drift.between(new, usual)


def profile(
    model: Recognizer, recordings: Paths | Profile, *, pattern: str | None = None
) -> Profile:
    """Sum up recordings, as `drift` takes them. Its `save` keeps no audio and no name."""
    if isinstance(recordings, Profile):
        return _for_model(recordings, model, "The summary")
    paths = as_paths(recordings)
    if len(paths) == 1 and paths[0].suffix == SUFFIX and paths[0].exists():
        return _for_model(Profile.load(paths[0]), model, str(paths[0]))

    def hear(file: Path) -> Profile:
        (observed := Observed.of(model)).predict(file)
        return observed.profile

    speakers = find_speakers(files := find_recordings(paths), pattern)
    total, heard = _empty(model), []
    for file, own in each_readable(hear, files):
        total += own
        heard += [speakers[file]] if speakers and own.weight else []
    return replace(total, speakers=effective_speakers(heard))


def read_reference(
    model: Recognizer, reference: Paths | Profile, pattern: str | None = None
) -> Profile:
    _check_enough(found := profile(model, reference, pattern=pattern), "The reference")
    return found


def effective_speakers(names: list[str]) -> float | None:
    counts = Counter(names).values()
    return len(names) ** 2 / sum(count**2 for count in counts) if names else None


def check_new_summary(path: Path) -> None:
    if path.suffix != SUFFIX:
        raise UserError(f"{path}: give the summary a name that ends in {SUFFIX}.")
    if path.exists() or path.is_symlink():
        raise UserError(f"{path} is there already. Remove it, or choose another name.")


def _limit(batch: Profile, reference: Profile) -> float:
    """An unnamed batch is taken to have as many speakers as so much of a named reference has."""
    usual = reference.speakers or ASSUMED_SPEAKERS
    share = min(batch.recordings / reference.recordings, 1) if reference.speakers else 1
    speakers = batch.speakers or max(usual * share, 1)
    voices = SPEAKER_SHIFT * (1 / speakers + 1 / usual)
    chance = RECORDING_SHIFT * (1 / batch.recordings + 1 / reference.recordings)
    return max(voices + chance, LEAST_LIMIT)


def _check_enough(found: Profile, what: str) -> None:
    if found.recordings < FEWEST_RECORDINGS:
        raise UserError(
            f"{what} needs {FEWEST_RECORDINGS} or more recordings with speech, and has "
            f"{found.recordings}. Give more, by several speakers."
        )


def _empty(model: Recognizer) -> Profile:
    folder = model.bundle.folder
    features = {k: x for k, x in read_json(folder / ABOUT)["features"].items() if k != "clips"}
    return Profile(encoder=digest(features), model=file_hash(folder / WEIGHTS))


def _for_model(saved: Profile, model: Recognizer, name: str) -> Profile:
    """Sums of features hold for every model on that encoder. Answers hold for one model."""
    own = _empty(model)
    if saved.encoder != own.encoder:
        raise UserError(
            f"{name} was made with other features than those of the model {model.bundle.name}. "
            "Save the recordings' summary again with this model, by `affetto drift --save`."
        )
    return saved if saved.model == own.model else replace(saved, answers={}, unfamiliar=np.nan)
