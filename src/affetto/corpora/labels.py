"""One spelling for each emotion and gender."""

import unicodedata
from collections.abc import Iterable

EMOTIONS = {
    "neutral": "neu neutrality",
    "calm": "calmness",
    "happiness": "happy hap joy joyful",
    "sadness": "sad",
    "anger": "angry ang",
    "fear": "fearful fea afraid scared",
    "disgust": "disgusted dis",
    "surprise": "surprised sur",
    "guilt": "guilty",
}
GENDERS = {"female": "f w woman women", "male": "m man men", "": "unknown n/a na ? -"}


def _by_spelling(names: dict[str, str]) -> dict[str, str]:
    return {word: name for name, others in names.items() for word in (name, *others.split())}


_EMOTIONS, _GENDERS = _by_spelling(EMOTIONS), _by_spelling(GENDERS)


def emotion_name(label: str) -> str:
    """A label that is no usual spelling stays as it was written."""
    return _EMOTIONS.get(_plain(label), label)


def gender_name(label: str) -> str:
    return _GENDERS.get(_plain(label), _plain(label))


def _plain(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().removesuffix(".")


def in_order(labels: Iterable[str]) -> list[str]:
    """The usual emotions first, then the others by name."""
    present = set(labels)
    return [name for name in EMOTIONS if name in present] + sorted(present - set(EMOTIONS))
