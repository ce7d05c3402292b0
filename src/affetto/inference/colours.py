"""The colour of each emotion, the same in a plot and on the page."""

from collections.abc import Sequence
from itertools import cycle

USUAL = {
    "neutral": "#8792a5",
    "calm": "#2aa5a0",
    "happiness": "#e9a80f",
    "sadness": "#4472d6",
    "anger": "#dc4437",
    "fear": "#8a55c9",
    "disgust": "#6c9a2b",
    "surprise": "#e8679f",
    "guilt": "#9a6a45",
}


def colours(classes: Sequence[str]) -> dict[str, str]:
    spare = cycle([colour for name, colour in USUAL.items() if name not in classes] or ["#555d6e"])
    return {name: USUAL.get(name) or next(spare) for name in classes}
