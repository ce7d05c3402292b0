"""Explaining an answer by occlusion: which stretches of a recording decide it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from os import PathLike

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from affetto.audio import Sound, TooLong
from affetto.audio.preprocessing import speech_span
from affetto.audio.segmentation import Utterance
from affetto.errors import UserError
from affetto.exploration.pages import inline, render, save_page
from affetto.files import StrPath
from affetto.inference.recognizer import Recognizer
from affetto.inference.recording import Recording, Source
from affetto.parallel import thread_map
from affetto.reporting.style import ACCENT, INK, WARM, drawing

STRETCHES = 12
SHORTEST_STRETCH_SECONDS, FADE_SECONDS, LONGEST_SECONDS = 0.2, 0.01, 600
# For a stretch to be named. Near certainty, it can move the odds and hardly the probability.
LEAST_EFFECT, LEAST_LOG_ODDS = 0.02, 0.5
TINY = 1e-12
OUTLINE_POINTS = 900


@dataclass(frozen=True, repr=False)
class Explanation:
    """An answer, and what is left of it when each stretch of the speech is cut out.

    `stretches` has `start` and `end` in seconds, `effect` (by how much the answer's probability
    falls without the stretch), `log_odds` (the same fall in log-odds) and `without` (the answer
    then). The most decisive comes first.
    """

    model: Recognizer
    emotion: str
    probability: float
    stretches: pd.DataFrame
    seconds: float
    peaks: np.ndarray

    def __repr__(self) -> str:
        return "\n".join(self.findings)

    @property
    def findings(self) -> list[str]:
        lines = [f"{model_name(self.model)} answers {self.emotion}, at {self.probability:.0%}."]
        for row in self.stretches[self.stretches["effect"] >= LEAST_EFFECT].head(3).itertuples():
            turn = f", and the answer is {row.without}" * (row.without != self.emotion)
            lines.append(
                f"Without {row.start:.2f} to {row.end:.2f} s, that falls to "
                f"{self.probability - row.effect:.0%}{turn}."
            )
        if not lines[1:]:
            lines.append("No one stretch decides it: the answer is about as sure without each.")
            if (first := self.stretches.iloc[0])["log_odds"] >= LEAST_LOG_ODDS:
                lines.append(f"It leans most on {first['start']:.2f} to {first['end']:.2f} s.")
        return lines

    def save(self, path: StrPath, title: str = "a recording") -> None:
        """Write one HTML file, with the stretches drawn on the waveform. It holds no audio."""
        with drawing(10.4, 4) as figure:
            self._draw(figure)
            picture = inline(figure, "The waveform, and the effect of each stretch")
        save_page(path, render("explanation.html", view=self, picture=picture, title=title))

    def _draw(self, figure: Figure) -> None:
        figure.set_layout_engine("constrained")
        wave, bars = figure.subplots(2, sharex=True, height_ratios=[3, 2])
        steps = np.unique(np.linspace(0, len(self.peaks) - 1, OUTLINE_POINTS).astype(int))
        outline = np.maximum.reduceat(self.peaks, steps)
        times = (steps + 0.5) * self.seconds / len(self.peaks)
        wave.fill_between(times, -outline, outline, color=INK, linewidth=0.3, zorder=2)
        wave.set_axis_off()
        strongest = max(self.stretches["log_odds"].abs().max(), LEAST_LOG_ODDS)
        for row in self.stretches.itertuples():
            look = {"facecolor": WARM if row.effect > 0 else ACCENT, "edgecolor": "white"}
            wave.axvspan(row.start, row.end, alpha=0.5 * abs(row.log_odds) / strongest, **look)
            bars.bar(row.start, row.effect, row.end - row.start, align="edge", **look)
        bars.axhline(0, color="#c9cedb", linewidth=0.8)
        bars.update_datalim([(0, 2 * LEAST_EFFECT)])
        bars.yaxis.set_major_formatter(PercentFormatter(1, symbol=""))
        bars.set(xlim=(0, self.seconds), xlabel="seconds", ylabel="points of probability")


def explain(
    model: Recognizer, source: Source, sample_rate: int | None = None, *, stretches: int = STRETCHES
) -> Explanation:
    """Find the stretches of a recording that decide its answer, by cutting out each in turn.

    Args:
        model: From `fit` or from `load`.
        source: A path, a file's bytes, or an array of samples. Ten minutes at most.
        sample_rate: Of an array, in Hz.
        stretches: Into about how many to divide the speech. Each costs a pass of the encoder, and
            none is much under 0.2 s. An utterance of a long recording is at least one stretch.

    Returns:
        An explanation: print it, `save` it as a page, or read its table `stretches`.

    >>> data = Dataset.read("labels.csv")
    >>> explain(fit(data, "compare-svm"), data.where(emotion="anger").frame["path"][0]).emotion
    'anger'
    """
    check_model(model)
    if stretches < 2:
        raise UserError(f"Divide the speech into two stretches or more, not {stretches}.")
    recording, pieces = utterances(source, sample_rate)
    if not pieces:
        name = source if isinstance(source, str | PathLike) else "The recording"
        raise UserError(f"{name} holds no speech, so there is no answer to explain.")
    lengths = np.array([piece.sound.seconds for piece in pieces])
    sounds = (piece.sound for piece in pieces)
    weighted = lengths[:, None] * list(thread_map(partial(probabilities, model), sounds))

    def without(cut: tuple[int, int, int, bool]) -> np.ndarray:
        number, first, last, whole = cut
        total, seconds = weighted.sum(axis=0) - weighted[number], lengths.sum() - lengths[number]
        if whole:
            return total / seconds
        rest = cut_out(pieces[number].sound, first, last)
        return (total + rest.seconds * probabilities(model, rest)) / (seconds + rest.seconds)

    answer = weighted.sum(axis=0) / lengths.sum()
    best, cuts, rows = answer.argmax(), list(_cuts(pieces, stretches)), []
    for (number, first, last, _), left in zip(cuts, thread_map(without, cuts), strict=True):
        start, rate = pieces[number].start, pieces[number].sound.rate
        times = round(start + first / rate, 3), round(start + last / rate, 3)
        falls = answer[best] - left[best], _log_odds(answer, best) - _log_odds(left, best)
        rows.append((*times, *falls, model.emotions[left.argmax()]))
    table = pd.DataFrame(rows, columns=["start", "end", "effect", "log_odds", "without"])
    table = table.sort_values("log_odds", ascending=False, ignore_index=True)
    peaks = np.concatenate(recording.peaks)
    return Explanation(
        model, model.emotions[best], float(answer[best]), table, recording.seconds, peaks
    )


def _log_odds(shares: np.ndarray, number: int) -> float:
    return float(np.log((shares[number] + TINY) / (np.delete(shares, number).sum() + TINY)))


def _cuts(pieces: Sequence[Utterance], stretches: int) -> Iterator[tuple[int, int, int, bool]]:
    """Each stretch's utterance, its first and last sample, and whether it is all of that one."""
    spans = [
        speech_span(sound.samples, sound.rate).indices(len(sound.samples))[:2]
        for sound in (piece.sound for piece in pieces)
    ]
    spoken = sum(last - first for first, last in spans)
    step = max(spoken / stretches, SHORTEST_STRETCH_SECONDS * pieces[0].sound.rate)
    for number, (first, last) in enumerate(spans):
        parts = max(round((last - first) / step), 1 if pieces[1:] else 2)
        edges = np.linspace(first, last, parts + 1).astype(int)
        yield from ((number, start, end, parts == 1) for start, end in pairwise(edges))


def cut_out(sound: Sound, first: int, last: int) -> Sound:
    """The two sides are crossfaded, since a click would be heard as something new."""
    before, after = sound.samples[:first], sound.samples[last:]
    size = min(round(FADE_SECONDS * sound.rate), len(before), len(after))
    fade = np.linspace(0, 1, size, dtype=np.float32)
    joint = before[first - size :] * (1 - fade) + after[:size] * fade
    return Sound(np.concatenate([before[: first - size], joint, after[size:]]), sound.rate)


def utterances(source: Source, rate: int | None) -> tuple[Recording, list[Utterance]]:
    """The pieces that `predict` would answer from."""
    try:
        recording = Recording(source, rate, LONGEST_SECONDS)
        return recording, [recording.whole] if recording.whole else list(recording.utterances)
    except TooLong:
        raise UserError(
            f"A recording of over {LONGEST_SECONDS // 60} minutes is too long to explain. Find the "
            "part that matters with `affetto predict --timeline`, and give that part."
        ) from None


def probabilities(model: Recognizer, sound: Sound) -> np.ndarray:
    """Of the model's emotions, with no search for speech: an altered sound is heard whole."""
    outputs = model.classifier.outputs(model.bundle.features([sound]))
    return model.classifier.probabilities(outputs)[0][np.isin(model.bundle.classes, model.emotions)]


def check_model(model: Recognizer) -> None:
    if not isinstance(model, Recognizer):
        raise UserError("Give the model first, from `affetto.fit` or `affetto.load`.")
    if not model.emotions:
        raise UserError(
            f"{model.bundle.name} rates {model.bundle.target}, and an explanation follows the "
            "probability of an emotion. Give a model of emotions. To see how a rating moves "
            "through a recording, use `affetto predict --timeline`."
        )


def model_name(model: Recognizer) -> str:
    name, caveats = model.bundle.name, model.bundle.caveats
    return f"{name} ({'; '.join(caveats)})" if caveats else name
