"""The picture of a timeline. Pillow draws it, since matplotlib is too large for affetto-lite."""

import math
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from affetto.inference.formats import printable
from affetto.inference.prediction import Answer, Prediction, Segment, colours
from affetto.inference.summary import EVERYDAY

INK, MUTED, FAINT, WARM = "#1d2330", "#626b7c", "#c9cedb", "#c2571a"
ACCENT, BAND = "#3b4fc4", "#d5dbf7"
# In pixels.
LEFT, RIGHT, LINE, TICK = 100, 1470, 28, 6
TOP, FOOT, LANE_HEIGHT = 50, 70, 270
MOST_TICKS = 10


class Lane(NamedTuple):
    """Where a voice's waveform and probabilities are drawn."""

    middle: int
    reach: int
    top: int
    bottom: int


ONLY_LANE = Lane(165, 115, 310, 560)


def plot_timeline(prediction: Prediction, path: Path, title: str, caveats: Sequence[str]) -> None:
    palette, font = colours(list(prediction.probabilities)), _font()
    legend = {emotion: printable(emotion) for emotion in reversed(palette)}
    tops = range(TOP, TOP + LANE_HEIGHT * len(prediction.speakers), LANE_HEIGHT)
    lanes = [Lane(top + 88, 42, top + 140, top + 250) for top in tops] or [ONLY_LANE]
    width = RIGHT + 3 * LINE + math.ceil(max(map(font.getlength, legend.values()), default=0))
    height = max(lanes[-1].bottom + FOOT, LINE * (len(legend) + 4))
    image = Image.new("RGB", (width, height), "white")
    draw = ImageDraw.Draw(image)
    draw.font = font
    for lane, segments in zip(lanes, prediction.lanes().values(), strict=True):
        ticks = np.linspace(0, 1, 3 if prediction.speakers else 6)
        if prediction.target:
            low, high = _rating_range(prediction)
            shades = _draw_ratings(draw, lane, prediction, segments, low, high)
            _draw_axis(draw, lane, {x: f"{low + x * (high - low):.3g}" for x in ticks})
        else:
            shades = _draw_probabilities(draw, lane, prediction, segments, palette)
            _draw_axis(draw, lane, {x: f"{x:.0%}" for x in ticks})
        _draw_waveform(draw, lane, prediction, shades)
    for top, speaker in zip(tops, prediction.speakers, strict=True):
        draw.text((LEFT, top), printable(f"{speaker.speaker}: {_verdict(speaker)}"), INK)
        for moment in speaker.summary.strongest:
            x = LEFT + (RIGHT - LEFT) * (moment.start + moment.end) / 2 / prediction.seconds
            shade = palette[moment.emotion or ""]
            draw.regular_polygon((x, top + LINE + TICK, TICK + 2), 3, 180, shade)
    if not prediction.speakers:
        what = f"{prediction.target}, with its 90% interval" if prediction.target else "probability"
        draw.text((LEFT, ONLY_LANE.top - TICK), printable(what), MUTED, anchor="lb")
    elif any(speaker.summary.strongest for speaker in prediction.speakers):
        draw.text((RIGHT, TOP), "Triangles mark the strongest moments", MUTED, anchor="ra")
    _draw_time_axis(draw, lanes[-1].bottom, prediction.seconds)
    draw.text((LEFT, TICK), printable(f"{title}: {_verdict(prediction)}"), INK)
    draw.text((RIGHT, TICK), "; ".join(caveats), WARM, anchor="ra")
    for row, (emotion, name) in enumerate(legend.items()):
        y = (image.height - LINE * len(legend)) / 2 + LINE * row
        draw.line([(RIGHT + LINE, y), (RIGHT + 2 * LINE, y)], palette[emotion], LINE // 2)
        draw.text((RIGHT + 2 * LINE + TICK, y), name, INK, anchor="lm")
    image.save(path, "PNG")


def _verdict(answer: Answer) -> str:
    return answer.label or "no speech"


def _columns(prediction: Prediction, segment: Segment) -> tuple[int, int]:
    times = segment.start, segment.end
    first, end = (round((RIGHT - LEFT) * time / prediction.seconds) for time in times)
    return first, max(end, first + 1)


def _rating_range(prediction: Prediction) -> tuple[float, float]:
    ends = [x for s in prediction.segments or [] for x in s.interval or [s.value or 0]] or [0]
    step = 10 ** math.floor(math.log10(max(ends) - min(ends) or 1)) / 2
    low = step * math.floor(min(ends) / step)
    return low, max(step * math.ceil(max(ends) / step), low + step)


def _draw_ratings(
    draw: ImageDraw.ImageDraw,
    lane: Lane,
    prediction: Prediction,
    segments: list[Segment],
    low: float,
    high: float,
) -> np.ndarray:
    """Each segment's value in the band of its interval. Gives the waveform's colours."""
    shades = np.full(RIGHT - LEFT, FAINT, object)
    for segment in segments:
        first, end = _columns(prediction, segment)
        shades[first:end] = ACCENT
        value = segment.value or 0
        values = np.array([value, *(segment.interval or (value, value))])
        y, bottom, top = np.interp(values, (low, high), (lane.bottom, lane.top))
        draw.rectangle((LEFT + first, top, LEFT + end - 1, bottom), BAND)
        draw.line([(LEFT + first, y), (LEFT + end - 1, y)], ACCENT, 4)
    return shades


def _draw_probabilities(
    draw: ImageDraw.ImageDraw,
    lane: Lane,
    prediction: Prediction,
    segments: list[Segment],
    palette: dict[str, str],
) -> np.ndarray:
    """Each segment's, stacked. Gives the waveform's colours, which are those of the emotions."""
    shades = np.full(RIGHT - LEFT, FAINT, object)
    # Where segments share a column, an outburst is drawn last.
    for segment in sorted(segments, key=lambda s: (s.emotion not in EVERYDAY, s.confidence)):
        first, end = _columns(prediction, segment)
        shades[first:end] = palette.get(segment.emotion or "", FAINT)
        bottom = float(lane.bottom)
        for emotion, colour in palette.items():
            top = bottom - segment.probabilities[emotion] * (lane.bottom - lane.top)
            if round(top) < round(bottom):
                draw.rectangle((LEFT + first, round(top), LEFT + end - 1, round(bottom)), colour)
            bottom = top
    return shades


def _draw_waveform(
    draw: ImageDraw.ImageDraw, lane: Lane, prediction: Prediction, shades: np.ndarray
) -> None:
    columns = RIGHT - LEFT
    outline = prediction.waveform(columns)
    places = (np.arange(len(outline)) + 0.5) * columns / len(outline)
    heights = np.interp(np.arange(columns), places, outline)
    if prediction.speakers:
        heights *= shades != FAINT
    heights *= lane.reach / (heights.max() or 1)
    for x, (height, shade) in enumerate(zip(heights.round(), shades, strict=True), LEFT):
        draw.line([(x, lane.middle - height), (x, lane.middle + height)], shade)


def _draw_axis(draw: ImageDraw.ImageDraw, lane: Lane, ticks: dict[float, str]) -> None:
    draw.line([(LEFT, lane.top), (LEFT, lane.bottom), (RIGHT, lane.bottom)], FAINT, 2)
    for share, text in ticks.items():
        y = lane.bottom - share * (lane.bottom - lane.top)
        draw.line([(LEFT - TICK, y), (LEFT, y)], MUTED)
        draw.text((LEFT - 2 * TICK, y), text, MUTED, anchor="rm")


def _draw_time_axis(draw: ImageDraw.ImageDraw, y: int, seconds: float) -> None:
    unit, length = ("minutes", seconds / 60) if seconds > 300 else ("seconds", seconds)
    decade = 10 ** math.floor(math.log10(length / MOST_TICKS))
    step = next(n * decade for n in (1, 2, 5, 10, 20) if length <= MOST_TICKS * n * decade)
    for time in step * np.arange(length // step + 1):
        x = LEFT + (RIGHT - LEFT) * time / length
        draw.line([(x, y), (x, y + TICK)], MUTED)
        draw.text((x, y + 2 * TICK), f"{time:g}", MUTED, anchor="mt")
    draw.text(((LEFT + RIGHT) / 2, y + FOOT - TICK), unit, MUTED, anchor="md")


def _font(size: int = 19) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """matplotlib's or the system's, since Pillow's own has few letters beyond English."""
    fonts: list[str | Path] = ["DejaVuSans.ttf", "Arial Unicode.ttf"]
    if (package := find_spec("matplotlib")) and package.origin:
        fonts.insert(0, Path(package.origin).with_name("mpl-data") / "fonts/ttf/DejaVuSans.ttf")
    for font in fonts:
        with suppress(OSError):
            return ImageFont.truetype(font, size)
    return ImageFont.load_default(size)
