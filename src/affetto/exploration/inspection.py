"""A view of a corpus before training."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from affetto.api import embed
from affetto.audio import Sound
from affetto.data.dataset import Dataset, decode_clip, in_reading_order
from affetto.data.labels import emotion_name, in_order
from affetto.data.manifest import COLUMNS, audit_duplicates, describe, is_original
from affetto.data.raters import raters_columns
from affetto.errors import UserError, some
from affetto.exploration.confounds import LEAST_STRENGTH, confounds
from affetto.exploration.pages import inline, render, save_page
from affetto.files import StrPath
from affetto.inference.prediction import colours
from affetto.parallel import thread_map
from affetto.progress import progress
from affetto.reporting.figures import short_names
from affetto.reporting.style import INK, drawing

DURATION, LEVEL, NOISE = "duration (s)", "level (dBFS)", "noise floor (dBFS)"
RATE, BANDWIDTH, CLIPPED = "sample rate (Hz)", "bandwidth (Hz)", "clipped samples (%)"
FORMAT, UNLABELLED = "file format", "(no emotion)"
FRAME_SECONDS, NOISE_QUANTILE = 0.025, 0.1
SILENCE_DB = -120
BAND_RANGE_DB = 70  # below the strongest frequency, where the band is taken to end
WIDEST_BAND_HZ = 7000  # above it, the voice itself may be that faint
NEAR_PEAK = 0.999
CLIPPED_PERCENT = 0.1  # from which a clip counts as clipped
MOST_MAPPED, FEWEST_MAPPED, MOST_LISTED_SPEAKERS = 2000, 5, 500
# What a reader should weigh before calling it a fault of the corpus.
REMARKS = {
    "speaker": "A model can learn the voice in place of the emotion.",
    "sentence": "A model can learn the words in place of the emotion.",
    DURATION: "Pace is part of an emotion, but so much may come from how the clips were cut.",
    LEVEL: "Loudness is part of an emotion, unless the gain differed between sessions.",
    NOISE: "A model can learn the room or the gain in place of the emotion.",
    **dict.fromkeys(
        (RATE, BANDWIDTH, CLIPPED, FORMAT, "corpus"),
        "A model can learn the equipment in place of the emotion.",
    ),
}
OTHER_REMARK = "That is harmless if the column rates the emotion, or cannot be heard."


@dataclass(frozen=True, repr=False)
class Inspection:
    """What a corpus holds. Printed, it gives its findings in words."""

    data: Dataset
    clips: pd.DataFrame  # by clip: its emotion, its columns and its recording conditions
    confounds: pd.DataFrame  # a row for each column and class; see `flagged` and `strength`
    map: pd.DataFrame | None  # `x` and `y` of the mapped clips

    def __repr__(self) -> str:
        lines = [f"{self.data.name}: {describe(self.data.frame)}", *self.facts]
        return "\n".join([*lines, "", *(f"Confound: {x}" for x in self.warnings), self.all_clear])

    def save(self, path: StrPath) -> None:
        """Write one HTML file, which needs nothing beside it and holds no audio."""
        classes = in_order(self.clips["emotion"])
        speakers = pd.crosstab(self.clips["speaker"], self.clips["emotion"])[classes]
        largest = speakers.sum(axis=1).nlargest(MOST_LISTED_SPEAKERS).index
        by_column = self.confounds.set_index(["column", "emotion"])
        page = render(
            "inspection.html",
            view=self,
            description=describe(self.data.frame),
            classes=classes,
            speakers=speakers[speakers.index.isin(largest)],
            all_speakers=speakers,
            columns={name: by_column.loc[name] for name in self.confounds["column"].unique()},
            least=LEAST_STRENGTH,
            conditions=_conditions_figure(self.clips, classes),
            clipped=self.clipped.head(20),
            points=self._points(classes),
        )
        save_page(path, page)

    @property
    def clipped(self) -> pd.Series:
        """The share of clipped samples in each clip that has many, the worst first."""
        shares = self.clips[CLIPPED]
        return shares[shares >= CLIPPED_PERCENT].sort_values(ascending=False)

    @property
    def facts(self) -> list[str]:
        return list(self._facts())

    @property
    def warnings(self) -> list[str]:
        """A few sentences for each column that gives a class away."""
        lines = []
        flagged = self.confounds[self.confounds["flagged"]]
        rated = flagged["column"].isin(raters_columns(self.data.frame))
        for column, own in flagged[~rated].groupby("column", sort=False):
            top = own.iloc[0]
            classes = some((f"{x.emotion} ({x.strength:.0%})" for x in own.itertuples()), 4)
            lines.append(
                f"{column} gives away {classes}. It is {top['values']} in {top['inside']:.0%} of "
                f"the clips of {top['emotion']}, and in {top['outside']:.0%} of the others. "
                + REMARKS.get(str(column), OTHER_REMARK)
            )
        if rated.any():
            names = some(sorted(set(flagged["column"][rated])), 20)
            lines.append(f"Raters' columns tell the classes too, which is harmless: {names}.")
        return lines

    @property
    def all_clear(self) -> str:
        if self.clips["emotion"].nunique() < 2:
            return "With one class, there is nothing to give away."
        flagged = set(self.confounds.loc[self.confounds["flagged"], "column"])
        quiet = [name for name in self.confounds["column"].unique() if name not in flagged]
        return f"No class is given away by: {some(sorted(quiet))}." if quiet else ""

    def _facts(self) -> Iterator[str]:
        clips = self.clips
        for column in (DURATION, LEVEL, NOISE):
            low, median, high = clips[column].quantile([0, 0.5, 1])
            name, unit = column.rstrip(")").split(" (")
            yield f"{name.capitalize()}: {low:.1f} to {high:.1f} {unit}, median {median:.1f}."
        rates = clips[RATE].value_counts()
        yield f"Sample rates: {some(f'{rate:,} Hz ({n:,})' for rate, n in rates.items())}."
        if len(clipped := self.clipped):
            yield f"Clipped: {len(clipped):,} of the clips, worst {some(clipped.index, 3)}."
        else:
            yield "No clip is clipped."
        if len(silent := clips.index[clips[LEVEL] <= SILENCE_DB]):
            yield f"Silent: {some(silent, 3)}."
        if repeated := audit_duplicates(self.data.frame)["repeated"]:
            twins = some((" = ".join(group["clips"][:2]) for group in repeated), 2)
            yield f"Recordings that are there more than once: {twins}."
        emotions = clips[clips["speaker"] != ""].groupby("speaker")["emotion"].nunique()
        if clips["emotion"].nunique() > 1 and len(single := emotions.index[emotions == 1]):
            yield f"Speakers with one class only: {some(single, 5)}."

    def _points(self, classes: list[str]) -> dict[str, Any] | None:
        if self.map is None:
            return None
        clips = self.clips.loc[self.map.index]
        varied = [name for name in clips if name == "emotion" or clips[name].nunique() > 1]
        return {
            "clips": list(clips.index),
            "places": self.map.round(3).to_numpy().tolist(),
            "columns": [[name, clips[name].tolist()] for name in varied],
            "colours": list(colours(classes).items()),
        }


def inspect(
    data: Dataset, preset: str | None = "whisper", *, cache: StrPath | None = None
) -> Inspection:
    """Measure a corpus's clips, and look for columns that give a class away.

    Args:
        data: The labelled clips.
        preset: Whose embeddings to draw as a map, of at most 2,000 clips. With None there is no
            map, and no encoder is needed.
        cache: As in `embed`.

    Returns:
        An inspection: print it, `save` it as a page, or read its tables `clips` and `confounds`.

    >>> view = inspect(Dataset.read("labels.csv"), preset=None)
    >>> "speaker" in set(view.confounds.query("flagged")["column"])
    False
    """
    if not isinstance(data, Dataset):
        raise UserError("Give a Dataset. `affetto.Dataset.read` makes one from a path.")
    data = replace(data, frame=data.frame[is_original(data.frame)].reset_index(drop=True))
    places = _map(data, preset, cache) if preset and len(data) >= FEWEST_MAPPED else None
    clips = _clips(data)
    found = confounds(clips.drop(columns="emotion"), clips["emotion"])
    return Inspection(data, clips, found, places)


def recording_conditions(sound: Sound) -> dict[str, float]:
    samples = sound.samples
    size = min(round(FRAME_SECONDS * sound.rate), len(samples))
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    power = frames.var(axis=1, dtype=np.float64)
    live = power[power > 0]  # digital silence is padding, and says nothing of the room
    spectrum = np.square(np.abs(np.fft.rfft(frames * np.blackman(size)))).mean(axis=0)
    band = np.flatnonzero(spectrum > spectrum.max() * 10 ** (-BAND_RANGE_DB / 10))
    # Flat tops show clipping even after the clip was turned down.
    heights = np.abs(samples)
    flat = (heights > NEAR_PEAK * heights.max()) & (np.diff(samples, prepend=np.nan) == 0)
    return {
        RATE: sound.rate,
        LEVEL: _decibels(power.mean()),
        NOISE: _decibels(np.quantile(live, NOISE_QUANTILE) if len(live) else 0),
        BANDWIDTH: min(int(round(band.max(initial=0) * sound.rate / size, -2)), WIDEST_BAND_HZ),
        CLIPPED: round(100 * float(np.mean(flat | (heights >= NEAR_PEAK))), 3),
    }


def _decibels(power: float) -> float:
    return round(float(10 * np.log10(max(power, 10 ** (SILENCE_DB / 10)))), 1)


def _clips(data: Dataset) -> pd.DataFrame:
    frame, rows = data.frame, in_reading_order(data.frame)
    measured = thread_map(lambda x: recording_conditions(decode_clip(x)), data.pending_clips(rows))
    by_sound = pd.DataFrame(progress(measured, "Measuring clips", len(rows)), rows.index)
    # The column that the labels were read from would give every class away.
    own = [
        name
        for name in frame.columns.difference(list(COLUMNS), sort=False)
        if not frame[name].astype(str).map(emotion_name).eq(frame["emotion"]).all()
    ]
    known = {
        DURATION: frame["seconds"].round(2),
        FORMAT: frame["path"].map(lambda path: PurePath(path).suffix.lower()),
        **by_sound.loc[frame["audio"]].reset_index(drop=True),
    }
    columns = frame[["emotion", "speaker", "gender", "sentence", "corpus", *own]].fillna("")
    columns["emotion"] = columns["emotion"].replace("", UNLABELLED)
    return columns.assign(**known).set_index(frame["clip"])


def _map(data: Dataset, preset: str, cache: StrPath | None) -> pd.DataFrame:
    """t-SNE of the first principal components, from 0 to 1. It sees no label."""
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from sklearn.preprocessing import StandardScaler, minmax_scale

    rows = data.frame.sample(min(len(data), MOST_MAPPED), random_state=0).sort_index()
    vectors = StandardScaler().fit_transform(embed(replace(data, frame=rows), preset, cache=cache))
    places = np.zeros((len(rows), 2))
    if vectors.std(axis=0).any():
        components = PCA(min(50, *vectors.shape), random_state=0).fit_transform(vectors)
        tsne = TSNE(perplexity=min(30, (len(rows) - 1) / 3), max_iter=500, random_state=0)
        places = minmax_scale(tsne.fit_transform(components).astype(float))
    return pd.DataFrame(places, rows["clip"], ["x", "y"])


def _conditions_figure(clips: pd.DataFrame, classes: list[str]) -> Markup:
    by_class, palette = clips.groupby("emotion"), colours(classes)
    with drawing(10.4, 0.9 + 0.28 * len(classes)) as figure:
        figure.set_layout_engine("constrained")
        columns = (DURATION, LEVEL, NOISE)
        for axes, column in zip(figure.subplots(1, 3, sharey=True), columns, strict=True):
            boxes = axes.boxplot(
                [by_class[column].get_group(name) for name in classes],
                orientation="horizontal",
                whis=(0, 100),
                widths=0.6,
                patch_artist=True,
                showcaps=False,
                medianprops={"color": INK},
                whiskerprops={"color": "#aab1c2"},
            )
            for box, name in zip(boxes["boxes"], classes, strict=True):
                box.set(facecolor=palette[name], linewidth=0, alpha=0.75)
            axes.set_xlabel(column)
        axes.set_yticks(range(1, len(classes) + 1), short_names(classes))
        axes.invert_yaxis()
        return inline(figure, "Duration, level and noise floor of each class")
