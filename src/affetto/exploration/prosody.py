"""How a model's answers move when the pitch, pace or loudness of the same clips is changed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike

import numpy as np
import pandas as pd
import soxr
from matplotlib.figure import Figure

from affetto.audio import Sound
from affetto.data.dataset import Dataset
from affetto.errors import UserError
from affetto.exploration.explanation import check_model, model_name, probabilities, utterances
from affetto.exploration.pages import inline, render, save_page
from affetto.files import StrPath
from affetto.inference.prediction import colours
from affetto.inference.recognizer import Recognizer
from affetto.inference.recording import Source
from affetto.parallel import thread_map
from affetto.progress import progress
from affetto.reporting.figures import short_names
from affetto.reporting.formatting import points
from affetto.reporting.style import drawing

CLIPS = 12
NO_MOVE = 0.001  # of any probability
HOP_SECONDS = 0.0125
REACH_SECONDS = 0.007  # half a period of the lowest voice


def change_pace(sound: Sound, percent: float) -> Sound:
    """Faster or slower at the same pitch, by waveform-similarity overlap-add (WSOLA).

    FFmpeg's `atempo` has frames long enough for music, whose echo moves answers by itself.
    """
    hop, reach = round(HOP_SECONDS * sound.rate), round(REACH_SECONDS * sound.rate)
    window, speed = np.hanning(2 * hop + 1)[:-1], 1 + percent / 100
    length = round(len(sound.samples) / speed)
    samples = np.pad(sound.samples, (hop + reach, 6 * hop + 2 * reach))
    output, start = np.zeros(length + 4 * hop, np.float32), reach - hop
    for place in range(0, length + hop, hop):
        continuation, first = samples[start + hop : start + 3 * hop], round(place * speed)
        nearby = samples[first : first + 2 * (hop + reach)]
        start = first + int(np.correlate(nearby, window * continuation).argmax())
        output[place : place + 2 * hop] += window * samples[start : start + 2 * hop]
    return Sound(output[hop : hop + length], sound.rate)


def change_pitch(sound: Sound, semitones: float) -> Sound:
    """At the same pace. The formants move along, as from a smaller or a larger speaker."""
    ratio = 2 ** (semitones / 12)
    shifted = Sound(soxr.resample(sound.samples, sound.rate * ratio, sound.rate), sound.rate)
    return change_pace(shifted, 100 / ratio - 100)


def change_loudness(sound: Sound, decibels: float) -> Sound:
    """By whole doublings of 6 dB, which round no sample."""
    return Sound(sound.samples * 2.0 ** round(decibels / 6), sound.rate)


def there_and_back(sound: Sound, percent: float) -> Sound:
    """The same speech, with the artefacts of the processing."""
    return change_pace(change_pace(sound, percent), 100 / (1 + percent / 100) - 100)


CHANGES: dict[str, tuple[Callable[[Sound, float], Sound], tuple[int, ...]]] = {
    "pitch": (change_pitch, (-4, -2, 2, 4)),
    "pace": (change_pace, (-20, -10, 10, 20)),
    "loudness": (change_loudness, (-12, 12)),
    "control": (there_and_back, (10,)),
}
UNITS = {"pitch": "semitones", "pace": "percent", "loudness": "dB"}
EXTREMES = {
    "pitch": ("{} semitones lower", "{} semitones higher"),
    "pace": ("{}% slower", "{}% faster"),
    "loudness": ("{} dB quieter", "{} dB louder"),
}


@dataclass(frozen=True, repr=False)
class Sensitivity:
    """Both tables have a row for each change and amount, such as `("pitch", 2)`."""

    model: Recognizer
    clips: int
    shifts: pd.DataFrame  # the mean change in each emotion's probability
    answers: pd.DataFrame  # how many `changed`, and the `largest` move of any probability

    def __repr__(self) -> str:
        return "\n".join([f"{model_name(self.model)}, on {self.clips} clips:", *self.findings])

    @property
    def findings(self) -> list[str]:
        control = self.answers.loc["control", "changed"].iloc[0]
        return [
            *(line for change in EXTREMES for line in self._sentences(change)),
            f"The processing alone, 10% faster and back, changes {control} of the answers.",
        ]

    def save(self, path: StrPath) -> None:
        """Write one HTML file, which needs nothing beside it."""
        with drawing(10.4, 3.4) as figure:
            self._draw(figure)
            picture = inline(figure, "Each emotion's probability by pitch, pace and loudness")
        name = model_name(self.model)
        save_page(path, render("prosody.html", view=self, picture=picture, name=name, units=UNITS))

    def _sentences(self, change: str) -> Iterator[str]:
        shifts, answers = self.shifts.loc[change], self.answers.loc[change]
        if answers["largest"].max() < NO_MOVE:
            why = ": each clip is brought to one level before the model hears it"
            yield f"{change.capitalize()} changes nothing{why * (change == 'loudness')}."
            return
        for wording, amount in zip(EXTREMES[change], shifts.index[[0, -1]], strict=True):
            moves = shifts.loc[amount]
            yield (
                f"{wording.format(abs(amount))}: {moves.idxmax()} {points(moves.max())} points, "
                f"{moves.idxmin()} {points(moves.min())}. "
                f"It changes {answers.loc[amount, 'changed']} of the {self.clips} answers."
            )

    def _draw(self, figure: Figure) -> None:
        figure.set_layout_engine("constrained")
        panels, palette = figure.subplots(1, 3, sharey=True), colours(self.model.emotions)
        for axes, (change, unit) in zip(panels, UNITS.items(), strict=True):
            shifts = 100 * self.shifts.loc[change]
            shifts = shifts.reindex(sorted([0, *shifts.index]), fill_value=0)
            for emotion, colour in palette.items():
                axes.plot(shifts[emotion], color=colour, marker="o", markersize=3)
            axes.set(title=change, xlabel=unit, xticks=shifts.index)
            if self.answers.loc[change, "largest"].max() < NO_MOVE:
                axes.text(0.5, 0.9, "changes nothing", ha="center", transform=axes.transAxes)
        panels[0].set_ylabel("mean change of probability, in points")
        figure.legend(panels[0].lines, short_names(list(palette)), loc="outside right center")


def sensitivity(
    model: Recognizer,
    sources: Dataset | Iterable[Source],
    sample_rate: int | None = None,
    *,
    clips: int = CLIPS,
) -> Sensitivity:
    """Change the pitch, pace and loudness of some clips, and see how the answers move.

    Args:
        model: From `fit` or from `load`.
        sources: A dataset, or a list of recordings. They need no labels. Of a recording with
            several utterances, the longest is used.
        sample_rate: Of any arrays among them, in Hz.
        clips: How many to draw at random. Each costs twelve passes of the encoder.

    Returns:
        A result to print or to `save` as a page, with the tables `shifts` and `answers`.

    >>> data = Dataset.read("labels.csv")
    >>> sensitivity(fit(data, "compare-svm"), data, clips=2).shifts.loc["pitch"].shape
    (4, 4)
    """
    check_model(model)
    sounds = []
    for source in _drawn(sources, clips):
        if pieces := utterances(source, sample_rate)[1]:
            sounds.append(max((piece.sound for piece in pieces), key=lambda sound: sound.seconds))
    if not sounds:
        raise UserError("None of the drawn recordings holds speech, so there are no answers.")
    heard = thread_map(partial(_versions, model), sounds)
    found = np.array(list(progress(heard, "Changing clips", len(sounds))))
    before, after = found[:, :1], found[:, 1:]
    steps = [(change, amount) for change, (_, amounts) in CHANGES.items() for amount in amounts]
    index = pd.MultiIndex.from_tuples(steps, names=["change", "amount"])
    answers = {
        "changed": (after.argmax(axis=2) != before.argmax(axis=2)).sum(axis=0),
        "largest": np.abs(after - before).max(axis=(0, 2)),
    }
    shifts = pd.DataFrame((after - before).mean(axis=0), index, model.emotions)
    return Sensitivity(model, len(sounds), shifts, pd.DataFrame(answers, index))


def _drawn(sources: Dataset | Iterable[Source], clips: int) -> Iterable[Source]:
    if clips < 1:
        raise UserError(f"Draw one clip or more, not {clips}.")
    if isinstance(sources, Dataset):
        rows = sources.frame.sample(min(clips, len(sources)), random_state=0).sort_index()
        return replace(sources, frame=rows).sounds()
    if isinstance(sources, str | PathLike | bytes | np.ndarray | Sound):
        raise UserError("Give a list of recordings, even of one, or a Dataset.")
    given = list(sources)
    return [given[index] for index in np.random.default_rng(0).permutation(len(given))[:clips]]


def _versions(model: Recognizer, sound: Sound) -> list[np.ndarray]:
    altered = (alter(sound, amount) for alter, amounts in CHANGES.values() for amount in amounts)
    return [probabilities(model, version) for version in (sound, *altered)]
