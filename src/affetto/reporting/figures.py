"""The pictures of a result. The same result always gives the same bytes."""

import base64
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from affetto.evaluation.metrics import confusion
from affetto.evaluation.results import Result
from affetto.reporting.formatting import scored
from affetto.reporting.style import ACCENT, INK, MUTED, WARM, save

SHADES = LinearSegmentedColormap.from_list("shades", ["#f6f7fb", "#9fadf0", "#2a3899"])
CURVES = {"train": ("train", ACCENT), "validation": ("test fold (it decides nothing)", WARM)}
LONGEST_LABEL = 12
MOST_VECTOR_POINTS = 1000
MOST_NUMBERED_CLASSES, MOST_CLASSES_WITH_SHARES = 14, 9


def embed(figure: Figure, path: Path, alt: str) -> Markup:
    """Save a figure as SVG, and give an image that holds it."""
    save(figure, path)
    return image(path.read_bytes(), "svg+xml", alt)


def image(content: bytes, kind: str, alt: str) -> Markup:
    data = base64.b64encode(content).decode()
    return Markup('<img src="data:image/{};base64,{}" alt="{}">').format(kind, data, alt)


def heading(figure: Figure, result: Result, subject: str) -> None:
    """A picture may be copied out of the report, so it carries its name and caveats."""
    line = 0.19 / figure.get_figheight()
    figure.text(0.02, 1 - line, f"{result.name}: {subject}", weight="bold")
    figure.text(0.02, 1 - 2 * line, "; ".join(result.provenance.caveats), color=WARM, size=8)


def short_names(names: list[str]) -> list[str]:
    """Long names keep both of their ends, and are numbered if they still look alike."""
    short = [n if len(n) <= LONGEST_LABEL else f"{n[:6]}…{n[-5:]}" for n in names]
    return [f"{n[:9]} #{i}" if short.count(n) > 1 else n for i, n in enumerate(short, start=1)]


def confusion_figure(figure: Figure, result: Result) -> None:
    classes = result.provenance.classes
    counts = confusion(result.predictions, classes).to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    heading(figure, result, f"{scored(result.metrics)}%")
    axes = figure.add_axes((0.21, 0.19, 0.77, 0.71))
    axes.pcolormesh(shares, cmap=SHADES, vmin=0, vmax=1, edgecolors="white", linewidth=1)
    names = short_names(classes)
    centres = np.arange(len(classes)) + 0.5
    axes.set_xticks(centres, names, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(centres, names)
    axes.invert_yaxis()
    axes.tick_params(length=0, labelcolor=INK)
    axes.spines[:].set_visible(False)
    figure.text(
        0.595, 0.015, "predicted: clips, shaded by their share of the row", color=MUTED, ha="center"
    )
    figure.text(0.015, 0.545, "true", color=MUTED, rotation=90, va="center")
    if len(classes) <= MOST_NUMBERED_CLASSES:
        roomy = len(classes) <= MOST_CLASSES_WITH_SHARES
        size = min(9, 360 / (len(classes) * max(3, len(str(counts.max())))))
        for row, column in np.argwhere(counts):
            x, y, share = centres[column], centres[row], shares[row, column]
            look: dict[str, Any] = {"color": "white" if share > 0.65 else INK, "ha": "center"}
            count = str(counts[row, column])
            axes.text(x, y, count, size=size, va="baseline" if roomy else "center", **look)
            if roomy:
                text = f"{share:.0%}" if share >= 0.01 else "<1%"
                axes.text(x, y + len(classes) / 100, text, size=6.5, va="top", alpha=0.75, **look)


def scatter_figure(figure: Figure, result: Result) -> None:
    """Each clip's value against its rating, with the mean value in each tenth of the ratings."""
    rows, target = result.predictions, result.provenance.task.target
    heading(figure, result, scored(result.metrics))
    axes = figure.add_axes((0.13, 0.11, 0.84, 0.79), xlabel=f"rated {target}")
    axes.set_ylabel(f"predicted {target}")
    low, high = np.quantile(rows[["label", "predicted"]], [0, 1])
    ends = low - 0.03 * (high - low), high + 0.03 * (high - low)
    axes.plot(ends, ends, color=MUTED, linewidth=0.8, linestyle="--", label="perfect concordance")
    shade = float(np.clip(8 / np.sqrt(len(rows)), 0.05, 0.8))
    many = len(rows) > MOST_VECTOR_POINTS
    axes.scatter(rows["label"], rows["predicted"], 11, ACCENT, alpha=shade, lw=0, rasterized=many)
    tenths = np.searchsorted(rows["label"].quantile(np.arange(1, 10) / 10), rows["label"])
    means = rows[["label", "predicted"]].groupby(tenths).mean()
    axes.plot(*means.to_numpy().T, color=WARM, marker="o", markersize=3, label="mean prediction")
    axes.set(xlim=ends, ylim=ends)
    axes.legend(loc="upper left")


def main_figure(result: Result) -> tuple[str, Callable[[Figure, Result], None], str]:
    """The name, the drawing and the title of the picture that shows a result's errors."""
    if result.provenance.classes:
        return "confusion", confusion_figure, "Confusion matrix"
    return "scatter", scatter_figure, "Predictions against ratings"


def curves_figure(figure: Figure, result: Result) -> None:
    """The mean over the folds, in a band from the lowest fold to the highest."""
    heading(figure, result, "learning curves")
    by_epoch = result.curves.groupby("epoch")
    both = {"loss": (0.53, 0.36), "accuracy": (0.1, 0.36)}
    panels = both if result.provenance.classes else {"loss": (0.1, 0.79)}
    for measure, (bottom, height) in panels.items():
        axes = figure.add_axes((0.13, bottom, 0.84, height), ylabel=measure)
        for part, (label, colour) in CURVES.items():
            values = by_epoch[f"{part}_{measure}"].agg(["min", "mean", "max"]).dropna()
            marker = "o" if len(values) == 1 else ""
            axes.plot(values["mean"], color=colour, marker=marker, label=label)
            axes.fill_between(
                values.index, values["min"], values["max"], color=colour, alpha=0.14, linewidth=0
            )
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(4))
    axes.set_xlabel("epoch (mean and range of the folds)")
    axes.legend(loc="lower right" if panels is both else "upper right")
