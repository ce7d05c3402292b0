"""The one recognizer behind the command line, Python and HTTP."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from math import inf
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from affetto.audio import Sound
from affetto.audio.segmentation import Utterance
from affetto.audio.vad import RATE, detector
from affetto.config import suggest
from affetto.data.labels import emotion_name, label_key, neutral_among
from affetto.errors import UserError
from affetto.files import StrPath
from affetto.inference.answers import Emotions, Ratings
from affetto.inference.bundle import Bundle
from affetto.inference.prediction import Answer, Prediction, Segment, Speaker
from affetto.inference.recording import Recording, Source, pieces_of
from affetto.inference.streaming import Stream
from affetto.inference.turns import Turns
from affetto.parallel import cores, thread_map

if TYPE_CHECKING:
    from affetto.evaluation.cross_corpus import FoldModels

MOST_ADAPTING_UTTERANCES = 100
FEWEST_BASELINE_UTTERANCES = 5
LONGEST_GUESSED_SECONDS = 10  # a longer clip is seldom heard whole

_cores = cache(cores)
_predicting: set[object] = set()  # a token for each prediction that is under way in this process


@dataclass(frozen=True, repr=False)
class Recognizer:
    """A model, ready to predict. It keeps nothing between recordings, and threads may share it."""

    bundle: Bundle
    classifier: Any  # the bundle's calibrated classifier or regressor, or that as adapted
    folds: "FoldModels | None" = None  # where it was fitted in this process
    is_adapted: bool = False

    def __repr__(self) -> str:
        return f"Recognizer {self.bundle.name}: {', '.join(self.emotions) or self.bundle.target}"

    def save(self, folder: StrPath) -> None:
        """Write the model as a bundle, which `affetto.load` and `--model` take.

        Args:
            folder: A new or an empty one.
        """
        if self.classifier is not self.bundle.classifier:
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
        turns: Turns | None = None,
        channels: str = "auto",
        baseline: bool = False,
        longest: float = inf,
    ) -> Prediction:
        """Tell the emotion in one recording.

        Args:
            source: A path, a file's bytes, or an array of samples.
            sample_rate: Of an array, in Hz.
            timeline: Also answer for each stretch of speech, in `segments`.
            turns: Who speaks when: the path or the bytes of RTTM, Whisper's JSON, SRT or WebVTT,
                or a list of (start, end, speaker) in seconds.
            channels: `auto` hears them apart if they carry different voices. `split` always
                does, and `mix` never.
            baseline: Adapt to each speaker from their own speech in this recording.
            longest: A recording of more seconds than this is refused.

        Returns:
            A prediction: `emotion` (None where there is no speech), `probabilities`, `likely`
            (the 90% conformal set) and `unfamiliar` (whether it is out of distribution).
            A regressor gives `value` and its 90% `interval` in place of the first three.
            A conversation also has a `summary`, and all of these for each of its `speakers`.
        """
        if baseline:
            self._need_emotions("cannot take a speaker's baseline")
        if baseline and self.is_adapted:
            raise UserError("Take the baseline from the recording or from other clips, not both.")
        with _under_way():
            recording = Recording(source, sample_rate, longest, turns, channels)
            if answer := self._classify_whole(recording):
                pieces = list(recording.utterances) if timeline else []
                segments = [
                    _placed(self._classify(p) if len(pieces) > 1 else answer, p) for p in pieces
                ]
            else:
                heard = self._with_baselines if baseline else partial(map, self._segment)
                segments = sorted(heard(recording.utterances), key=lambda segment: segment.start)
                answer = self._answers.pooled(segments)
        return Prediction(
            **vars(answer),
            seconds=recording.seconds,
            segments=segments if timeline else None,
            speakers=[self._speaker(name, segments) for name in recording.speakers],
            summary=self._answers.summary(segments) if timeline or recording.speakers else None,
            peaks=np.concatenate(recording.peaks),
        )

    def predict_many(
        self,
        sources: Iterable[Source],
        sample_rate: int | None = None,
        *,
        timeline: bool = False,
        channels: str = "auto",
        baseline: bool = False,
    ) -> list[Prediction]:
        """What `predict` gives for each recording, in their order, worked out on all the cores.

        >>> data = Dataset.read("labels.csv")
        >>> answers = fit(data, "compare-svm").predict_many(data.frame["path"])
        >>> len(answers), sorted(answers[0].probabilities)
        (32, ['anger', 'happiness', 'neutral', 'sadness'])
        """
        if isinstance(sources, str | PathLike | bytes) or not isinstance(sources, Iterable):
            raise UserError("Give a list of recordings, even of one, or a dataset's `sounds()`.")
        predict = partial(
            self.predict,
            sample_rate=sample_rate,
            timeline=timeline,
            channels=channels,
            baseline=baseline,
        )
        return list(thread_map(predict, sources))

    def stream(self, sample_rate: int) -> Stream:
        """Follow live audio: `push` samples as they come, and get each utterance as it ends.

        Args:
            sample_rate: Of the samples, in Hz.
        """
        return Stream(self._segment, sample_rate)

    @property
    def emotions(self) -> list[str]:
        """Those that it may answer with. A regressor has none."""
        return self._answers.emotions

    def restricted(self, emotions: str | Iterable[str]) -> "Recognizer":
        """A recognizer that answers only with these: a list, or names with commas between."""
        self._need_emotions("has no emotions to choose from")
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
        self._need_emotions("cannot adapt to a speaker")
        unknown, known = (self._enrolled(own, sample_rate, longest) for own in (sources, neutral))
        if not unknown and not known:
            raise UserError("There are no recordings to adapt to. Give the speaker's clips.")
        labels = [-1] * len(unknown) + [self._class_number("neutral") for _ in known]
        return self._adapted_to(unknown + known, np.array(labels))

    def _adapted_to(self, inputs: list[np.ndarray], labels: np.ndarray | None) -> "Recognizer":
        classifier = self.bundle.classifier.adapted(
            inputs, labels, neutral_among(self.bundle.classes)
        )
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

    def _classify_whole(self, recording: Recording) -> Answer | None:
        """Most clips are heard just as they are, so a free core starts on that beside the VAD."""
        clip = recording.clip
        if clip and clip.seconds <= LONGEST_GUESSED_SECONDS and 2 * len(_predicting) <= _cores():
            with ThreadPoolExecutor(1) as beside:
                cut = beside.submit(lambda: recording.whole)
                guess = self.bundle.features([clip])[0]
            if (whole := cut.result()) and whole.sound is clip:
                return self._classify_features(guess)
        return self._classify(recording.whole) if recording.whole else None

    def _with_baselines(self, utterances: Iterable[Utterance]) -> Iterator[Segment]:
        """A speaker's first utterances wait, as features, until they have given the baseline."""
        waiting: dict[str | None, list[tuple[Segment, np.ndarray]]] = defaultdict(list)
        adapted: dict[str | None, Recognizer] = {}

        def release(speaker: str | None) -> Iterator[Segment]:
            held = waiting.pop(speaker)
            enough = len(held) >= FEWEST_BASELINE_UTTERANCES
            own = adapted[speaker] = (
                self._adapted_to([x for _, x in held], None) if enough else self._in_recordings
            )
            return (replace(place, **vars(own._classify_features(x))) for place, x in held)

        for piece in utterances:
            if piece.speaker in adapted:
                yield adapted[piece.speaker]._segment(piece)
                continue
            features = self.bundle.features([piece.sound])[0]
            waiting[piece.speaker].append((_placed(Answer(), piece), features))
            if len(waiting[piece.speaker]) == MOST_ADAPTING_UTTERANCES:
                yield from release(piece.speaker)
        for speaker in list(waiting):
            yield from release(speaker)

    def _speaker(self, name: str, segments: list[Segment]) -> Speaker:
        own = [segment for segment in segments if segment.speaker == name]
        return Speaker(
            **vars(self._answers.pooled(own)), speaker=name, summary=self._answers.summary(own)
        )

    def _segment(self, utterance: Utterance) -> Segment:
        return _placed(self._in_recordings._classify(utterance), utterance)

    @property
    def _in_recordings(self) -> "Recognizer":
        if self.bundle.target:
            return self
        return replace(self, classifier=self.classifier.in_recordings())

    def _classify(self, utterance: Utterance) -> Answer:
        # One at a time, so that no answer depends on its neighbours even by rounding.
        return self._classify_features(self.bundle.features([utterance.sound])[0])

    def _classify_features(self, features: np.ndarray) -> Answer:
        return self._answers.of(features)

    @property
    def _answers(self) -> Emotions | Ratings:
        if self.bundle.target:
            return Ratings(self.bundle.target, self.classifier)
        return Emotions(self.bundle.classes, self.classifier)

    def _need_emotions(self, otherwise: str) -> None:
        if self.bundle.target:
            raise UserError(
                f"The model {self.bundle.name} rates {self.bundle.target}, so it {otherwise}. "
                "Leave that option out, or use a model of emotions."
            )


@contextmanager
def _under_way() -> Iterator[None]:
    _predicting.add(token := object())
    try:
        yield
    finally:
        _predicting.remove(token)


def _placed(answer: Answer, utterance: Utterance) -> Segment:
    start, end = round(utterance.start, 3), round(utterance.end, 3)
    return Segment(**vars(answer), start=start, end=end, speaker=utterance.speaker)
