"""The one recognizer behind the command line, Python and HTTP."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, compress, islice
from math import inf
from os import PathLike, fsdecode
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from affetto.audio import BadSound, Sound, TooLong, stream_sound
from affetto.audio.segmentation import WINDOW_SECONDS, Utterance, cut_clip, cut_stream
from affetto.audio.vad import RATE, detector
from affetto.config import suggest
from affetto.data.labels import emotion_name, label_key
from affetto.errors import UserError
from affetto.files import StrPath
from affetto.inference.bundle import Bundle
from affetto.inference.prediction import PEAK_SECONDS, Answer, Prediction, Segment
from affetto.inference.streaming import Stream
from affetto.models.calibration import CalibratedClassifier
from affetto.parallel import thread_map

if TYPE_CHECKING:
    from affetto.evaluation.cross_corpus import FoldModels

SHORTEST_SECONDS = 0.25

Source = str | PathLike[str] | bytes | Sound | np.ndarray

MOST_ADAPTING_UTTERANCES = 100


class Recording:
    """A source as it passes by once, in blocks."""

    def __init__(self, source: Source, rate: int | None, longest: float = inf) -> None:
        self.seconds = 0.0
        self.peaks: list[np.ndarray] = []
        blocks = map(self._measure, _blocks(source, rate, longest))
        first = []
        for block in blocks:
            first.append(block)
            if self.seconds > WINDOW_SECONDS:
                break
        self.whole: Utterance | None = None
        self.utterances: Iterable[Utterance]
        if self.seconds > WINDOW_SECONDS:
            self.utterances = cut_stream(chain(first, blocks))
        elif self.seconds >= SHORTEST_SECONDS:
            samples = np.concatenate([block.samples for block in first])
            self.whole, self.utterances = cut_clip(Sound(samples, first[0].rate))
        else:
            cause = (
                f"it is too short, at {1000 * self.seconds:.0f} ms. "
                f"An answer needs {1000 * SHORTEST_SECONDS:.0f} ms or more."
            )
            raise BadSound(cause, source) if isinstance(source, str | PathLike) else BadSound(cause)

    def _measure(self, block: Sound) -> Sound:
        self.seconds += block.seconds
        steps = np.arange(0, len(block.samples), round(PEAK_SECONDS * block.rate))
        self.peaks.append(np.maximum.reduceat(np.abs(block.samples), steps))
        return block


def pieces_of(sources: Iterable[Source], rate: int | None, longest: float) -> Iterator[Utterance]:
    if not isinstance(sources, Iterable):
        raise UserError(f"Give the recordings as a list, not as {type(sources).__name__}.")
    seconds, given, heard = 0.0, False, False
    for source in sources:
        recording = Recording(source, rate, longest)
        for piece in [recording.whole] if recording.whole else recording.utterances:
            heard = True
            yield piece
        seconds, given = seconds + recording.seconds, True
        if seconds > longest:
            raise TooLong(f"they last longer in all than the limit of {longest:g} s. Send fewer.")
    if given and not heard:
        raise UserError("The recordings to adapt to hold no speech. Give the speaker's clips.")


def _blocks(source: Source, rate: int | None, longest: float) -> Iterator[Sound]:
    if isinstance(source, str | PathLike):
        return stream_sound(Path(fsdecode(source)), longest)
    if isinstance(source, bytes | bytearray):
        return stream_sound(bytes(source), longest)
    if isinstance(source, Sound):
        return iter([Sound.of(source.samples, source.rate)])
    if isinstance(source, tuple | list) and any(isinstance(x, str | PathLike) for x in source[:1]):
        raise UserError("`predict` takes one recording. Give a list of files to `predict_many`.")
    if isinstance(source, tuple | list) and {*map(np.isscalar, source[:2])} == {True, False}:
        raise UserError(
            "Give the samples and their rate apart, as in `predict(samples, sample_rate=16000)`."
        )
    if not isinstance(source, Sequence) and not hasattr(source, "__array__"):
        raise UserError(
            f"A recording is a path, a file's bytes or an array, not {type(source).__name__}."
        )
    if rate is None:
        raise UserError("An array does not tell its rate. Give it, as in `sample_rate=16000`.")
    return iter([Sound.of(source, rate)])


@dataclass(frozen=True, repr=False)
class Recognizer:
    """A model, ready to predict. It keeps nothing between recordings, and threads may share it."""

    bundle: Bundle
    classifier: CalibratedClassifier  # the bundle's, or that as adapted to one speaker
    folds: "FoldModels | None" = None  # where it was fitted in this process
    is_adapted: bool = False

    def __repr__(self) -> str:
        return f"Recognizer {self.bundle.name}: {', '.join(self.emotions)}"

    def save(self, folder: StrPath) -> None:
        """Write the model as a bundle, which `affetto.load` and `--model` take.

        Args:
            folder: A new or an empty one.
        """
        if self.is_adapted or self.classifier.allowed is not None:
            raise UserError(
                "An adaptation is not saved, nor is a choice of emotions. "
                "Save the model, and apply those when it is loaded."
            )
        self.bundle.copy_to(Path(folder).expanduser().absolute())

    @classmethod
    def load(cls, folder: Path) -> "Recognizer":
        bundle = Bundle(folder)
        return cls(bundle, bundle.classifier)

    def warm_up(self) -> None:
        """Load whatever waits for its first use, so that no later answer needs the disk."""
        detector()
        noise = np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)
        self._classify(Utterance(0, Sound(noise, RATE)))

    def predict(
        self,
        source: Source,
        sample_rate: int | None = None,
        *,
        timeline: bool = False,
        longest: float = inf,
    ) -> Prediction:
        """Tell the emotion in one recording.

        Args:
            source: A path, a file's bytes, or an array of samples.
            sample_rate: Of an array, in Hz.
            timeline: Also answer for each stretch of speech, in `segments`.
            longest: A recording of more seconds than this is refused.

        Returns:
            A prediction: `emotion` (None where there is no speech), `probabilities`, `likely`
            (the 90% conformal set) and `unfamiliar` (whether it is out of distribution).
        """
        recording = Recording(source, sample_rate, longest)
        if recording.whole is None:
            segments = list(map(self._segment, recording.utterances))
            answer = self._pool(segments)
        else:
            answer = self._classify(recording.whole)
            pieces = list(recording.utterances) if timeline else []
            segments = [
                _placed(self._classify(p) if len(pieces) > 1 else answer, p) for p in pieces
            ]
        return Prediction(
            **vars(answer),
            seconds=recording.seconds,
            segments=segments if timeline else None,
            peaks=np.concatenate(recording.peaks),
        )

    def predict_many(
        self, sources: Iterable[Source], sample_rate: int | None = None, *, timeline: bool = False
    ) -> list[Prediction]:
        """What `predict` gives for each recording, in their order, worked out on all the cores.

        >>> data = Dataset.read("labels.csv")
        >>> answers = fit(data, "compare-svm").predict_many(data.frame["path"])
        >>> len(answers), sorted(answers[0].probabilities)
        (32, ['anger', 'happiness', 'neutral', 'sadness'])
        """
        if isinstance(sources, str | PathLike | bytes) or not isinstance(sources, Iterable):
            raise UserError("Give a list of recordings, even of one, or a dataset's `sounds()`.")
        predict = partial(self.predict, sample_rate=sample_rate, timeline=timeline)
        return list(thread_map(predict, sources))

    def stream(self, sample_rate: int) -> Stream:
        """Follow live audio: `push` samples as they come, and get each utterance as it ends.

        Args:
            sample_rate: Of the samples, in Hz.
        """
        return Stream(self._segment, sample_rate)

    @property
    def emotions(self) -> list[str]:
        """Those that it may answer with."""
        allowed = self.classifier.allowed
        return list(
            self.bundle.classes if allowed is None else compress(self.bundle.classes, allowed)
        )

    def restricted(self, emotions: str | Iterable[str]) -> "Recognizer":
        """A recognizer that answers only with these: a list, or names with commas between."""
        names = emotions.split(",") if isinstance(emotions, str) else map(str, emotions)
        chosen = {self._class_number(name) for name in names if name.strip()}
        if len(chosen) < 2:
            raise UserError("Give at least two emotions to choose from, as in anger,neutral.")
        allowed = np.isin(range(len(self.bundle.classes)), list(chosen))
        return replace(self, classifier=replace(self.classifier, allowed=allowed))

    def adapted(
        self,
        sources: Iterable[Source] = (),
        sample_rate: int | None = None,
        *,
        neutral: Iterable[Source] = (),
        longest: float = inf,
    ) -> "Recognizer":
        """A recognizer for one speaker and their microphone.

        Args:
            sources: Recordings of theirs in any emotions, with no labels.
            sample_rate: Of any arrays among them, in Hz.
            neutral: Recordings in their everyday voice. Three sentences will do.
            longest: The most seconds of either kind.
        """
        unknown, known = (self._enrolled(own, sample_rate, longest) for own in (sources, neutral))
        if not unknown and not known:
            raise UserError("There are no recordings to adapt to. Give the speaker's clips.")
        labels = [-1] * len(unknown) + [self._class_number("neutral") for _ in known]
        classifier = self.bundle.classifier.adapted(unknown + known, np.array(labels))
        classifier = replace(classifier, allowed=self.classifier.allowed)
        return replace(self, classifier=classifier, is_adapted=True)

    def _enrolled(
        self, sources: Iterable[Source], rate: int | None, longest: float
    ) -> list[np.ndarray]:
        if isinstance(sources, str | PathLike | bytes | np.ndarray):
            raise UserError("Give the recordings to adapt to as a list, even if there is one.")
        pieces = islice(pieces_of(sources, rate, longest), MOST_ADAPTING_UTTERANCES)
        return [self.bundle.features([piece.sound])[0] for piece in pieces]

    def _class_number(self, name: str) -> int:
        keys, classes = list(map(label_key, self.bundle.classes)), self.bundle.classes
        if (key := label_key(emotion_name(name))) not in keys:
            raise UserError(
                f'The model {self.bundle.name} has no emotion "{name.strip()}".'
                f"{suggest(key, classes)} It has: {', '.join(classes)}."
            )
        return keys.index(key)

    def _segment(self, utterance: Utterance) -> Segment:
        return _placed(self._classify(utterance), utterance)

    def _classify(self, utterance: Utterance) -> Answer:
        # One at a time, so that no answer depends on its neighbours even by rounding.
        outputs = self.classifier.outputs(self.bundle.features([utterance.sound]))
        flags, probabilities = (
            self.classifier.unfamiliar(outputs),
            self.classifier.probabilities(outputs)[0],
        )
        probabilities = probabilities[np.isin(self.bundle.classes, self.emotions)]
        return self._answer(probabilities, None if flags is None else bool(flags[0]))

    def _pool(self, segments: list[Segment]) -> Answer:
        """One answer from all of the speech, each second of which counts alike."""
        if not segments:
            return Answer()
        lengths = [segment.end - segment.start for segment in segments]
        rows = [list(segment.probabilities.values()) for segment in segments]
        flags = [bool(segment.unfamiliar) for segment in segments]
        mostly = bool(np.average(flags, weights=lengths) > 0.5)
        return self._answer(
            np.average(rows, axis=0, weights=lengths),
            None if segments[0].unfamiliar is None else mostly,
        )

    def _answer(self, probabilities: np.ndarray, unfamiliar: bool | None) -> Answer:
        classes, likely = self.emotions, self.classifier.likely(probabilities, unfamiliar)
        return Answer(
            emotion=classes[probabilities.argmax()],
            probabilities=dict(zip(classes, probabilities.astype(float).tolist(), strict=True)),
            likely=[classes[index] for index in np.argsort(-probabilities) if likely[index]],
            unfamiliar=unfamiliar,
        )


def _placed(answer: Answer, utterance: Utterance) -> Segment:
    start, end = round(utterance.start, 3), round(utterance.end, 3)
    return Segment(**vars(answer), start=start, end=end, speaker=utterance.speaker)
