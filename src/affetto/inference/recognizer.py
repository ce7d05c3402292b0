"""The one recognizer behind the command line, Python and HTTP."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from math import inf
from os import PathLike
from pathlib import Path

import numpy as np

from affetto.audio import Sound
from affetto.errors import UserError
from affetto.evaluation.fitted import Fitted
from affetto.inference.bundle import Bundle
from affetto.inference.prediction import Answer, Prediction, Segment
from affetto.inference.recording import Recording, Source, pieces_of
from affetto.inference.speech import RATE, detector
from affetto.inference.utterances import Utterance

MOST_ADAPTING_UTTERANCES = 100


@dataclass(frozen=True)
class Recognizer:
    """It keeps nothing from one recording to the next, and threads may share it."""

    bundle: Bundle
    fitted: Fitted  # the bundle's, or that as adapted to one speaker

    @classmethod
    def load(cls, folder: Path) -> "Recognizer":
        bundle = Bundle(folder)
        return cls(bundle, bundle.fitted)

    def warm_up(self) -> None:
        """Load whatever waits for its first use, so that no later answer needs the disk."""
        detector()
        noise = np.random.default_rng(0).normal(0, 0.1, RATE).astype(np.float32)
        self._hear(Utterance(0, Sound(noise, RATE)))

    def predict(
        self,
        source: Source,
        sample_rate: int | None = None,
        *,
        timeline: bool = False,
        longest: float = inf,
    ) -> Prediction:
        """The emotion of a file, of a file's bytes, or of an array at `sample_rate`.

        A recording of over `longest` seconds is refused.
        """
        recording = Recording(source, sample_rate, longest)
        if recording.whole is None:
            segments = [_placed(self._hear(piece), piece) for piece in recording.utterances]
            answer = self._pool(segments)
        else:
            answer = self._hear(recording.whole)
            pieces = list(recording.utterances) if timeline else []
            segments = [_placed(self._hear(p) if len(pieces) > 1 else answer, p) for p in pieces]
        return Prediction(
            **vars(answer),
            seconds=recording.seconds,
            segments=segments if timeline else None,
            peaks=np.concatenate(recording.peaks),
        )

    def adapted(
        self, sources: Iterable[Source], sample_rate: int | None = None, *, longest: float = inf
    ) -> "Recognizer":
        """A recognizer for one speaker, from unlabelled recordings of theirs."""
        if isinstance(sources, str | PathLike | bytes | np.ndarray):
            raise UserError("Give the recordings to adapt to as a list, even if there is one.")
        pieces = pieces_of(sources, sample_rate, longest)
        inputs = [
            self.bundle.features([piece.sound])[0]
            for piece in islice(pieces, MOST_ADAPTING_UTTERANCES)
        ]
        if not inputs:
            raise UserError("The recordings to adapt to hold no speech. Give the speaker's clips.")
        return replace(self, fitted=self.bundle.fitted.adapted(inputs))

    def _hear(self, utterance: Utterance) -> Answer:
        # One at a time, so that no answer depends on its neighbours even by rounding.
        outputs = self.fitted.outputs(self.bundle.features([utterance.sound]))
        flags, probabilities = (
            self.fitted.unfamiliar(outputs),
            self.fitted.probabilities(outputs)[0],
        )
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
        classes, likely = self.bundle.classes, self.fitted.likely(probabilities)
        return Answer(
            emotion=classes[probabilities.argmax()],
            probabilities=dict(zip(classes, probabilities.astype(float).tolist(), strict=True)),
            likely=[classes[index] for index in np.argsort(-probabilities) if likely[index]],
            unfamiliar=unfamiliar,
        )


def _placed(answer: Answer, utterance: Utterance) -> Segment:
    return Segment(**vars(answer), start=round(utterance.start, 3), end=round(utterance.end, 3))
