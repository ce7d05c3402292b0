"""A recording's timeline as a picture, and as labels for Audacity and Praat."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.ticker import PercentFormatter

from affetto.files import whole
from affetto.inference.colours import colours
from affetto.inference.formats import audacity_labels, printable, textgrid
from affetto.inference.prediction import Prediction
from affetto.reporting.figures import WARM, drawing, save

POINTS = 1500


def export_timeline(prediction: Prediction, stem: Path, title: str, caveats: Sequence[str]) -> None:
    for suffix, write in ((".txt", audacity_labels), (".TextGrid", textgrid)):
        with whole(Path(f"{stem}{suffix}")) as draft:
            draft.write_text(write(prediction), encoding="utf-8")
    with whole(Path(f"{stem}.png")) as draft:
        plot_timeline(prediction, draft, title, caveats)


def plot_timeline(prediction: Prediction, path: Path, title: str, caveats: Sequence[str]) -> None:
    unit, seconds = ("minutes", 60) if prediction.seconds > 300 else ("seconds", 1)
    segments = prediction.segments or []
    starts = np.array([segment.start for segment in segments]) / seconds
    widths = np.array([segment.end for segment in segments]) / seconds - starts
    outline = prediction.waveform(POINTS)
    times = (np.arange(len(outline)) + 0.5) * prediction.seconds / seconds / len(outline)
    with drawing(11, 4.2) as figure:
        figure.set_layout_engine("constrained")
        wave, chances = figure.subplots(2, sharex=True)
        wave.fill_between(times, -outline, outline, color="#c9cedb", linewidth=0)
        below = np.zeros(len(segments))
        handles = {}
        for emotion, colour in colours(list(prediction.probabilities)).items():
            heard = np.zeros(len(times), bool)
            for segment, start, width in zip(segments, starts, widths, strict=True):
                if segment.emotion == emotion:
                    heard |= (start <= times) & (times <= start + width)
            wave.fill_between(times, -outline, outline, heard, color=colour, linewidth=0)
            shares = np.array([segment.probabilities[emotion] for segment in segments])
            bars = chances.bar(starts, shares, widths, below, align="edge", color=colour)
            handles[printable(emotion)] = bars
            below += shares
        verdict = printable(f"{title}: {prediction.emotion or 'no speech'}")
        wave.set_title(verdict, loc="left", weight="bold")
        wave.set_title("; ".join(caveats), loc="right", color=WARM)
        wave.set_axis_off()
        chances.set(xlim=(0, prediction.seconds / seconds), ylim=(0, 1), xlabel=unit)
        chances.set_ylabel("probability")
        chances.yaxis.set_major_formatter(PercentFormatter(1))
        if handles:
            figure.legend(handles.values(), handles, loc="outside right center", reverse=True)
        save(figure, path)
