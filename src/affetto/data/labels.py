"""One spelling for each emotion and gender."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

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

SPLIT = re.compile(
    r"(train(ing)?|test(ing)?|val(id|idation)?|dev(el|elopment)?|eval(uation)?)(set)?\d*"
)
TYPOGRAPHY = str.maketrans("\u2010\u2012\u2013\u2014\u2212\u2018\u2019\u02bc", "-----'''")


def _by_spelling(names: dict[str, str]) -> dict[str, str]:
    return {word: name for name, others in names.items() for word in (name, *others.split())}


_EMOTIONS, _GENDERS = _by_spelling(EMOTIONS), _by_spelling(GENDERS)


@lru_cache(maxsize=4096)
def emotion_name(label: str) -> str:
    """A label that is no usual spelling stays as it was written."""
    return _EMOTIONS.get(_plain(label), label)


def gender_name(label: str) -> str:
    return _GENDERS.get(_plain(label), _plain(label))


def split_name(word: str) -> bool:
    """Whether it names a part of a split, such as `train` or `Test1`."""
    return bool(SPLIT.fullmatch(re.sub(r"[\W_]", "", word.casefold())))


def _plain(label: str) -> str:
    return label_key(label).removesuffix(".")


def _tidy(label: str) -> str:
    shown = (c for c in unicodedata.normalize("NFKC", label) if unicodedata.category(c) != "Cf")
    return " ".join("".join(shown).translate(TYPOGRAPHY).split())


def label_key(label: str) -> str:
    """The same for a word in any letter case, spacing or Unicode form."""
    return _tidy(label).casefold()


def one_spelling(words: "pd.Series", key: Callable[[str], str] = label_key) -> "pd.Series":
    """Words with the same key, all in their tidiest spelling or, of several, the commonest."""
    counts = Counter(words)
    preferred = sorted(counts, key=lambda word: (word != _tidy(word), -counts[word], word))
    return spelt_as(words, preferred, key)


def spelt_as(
    words: "pd.Series", spellings: Iterable[str], key: Callable[[str], str] = label_key
) -> "pd.Series":
    """Each word as the first of `spellings` with its key, if there is one."""
    by_key = {key(word): word for word in reversed(list(spellings))}
    return words.map({word: by_key.get(key(word), word) for word in set(words)})


def in_order(labels: Iterable[str]) -> list[str]:
    """The usual emotions first, then the others by name."""
    present = set(labels)
    return [name for name in EMOTIONS if name in present] + sorted(present - set(EMOTIONS))


def neutral_among(classes: Iterable[str]) -> int | None:
    """The number of the class `neutral`, if there is one."""
    return next((n for n, name in enumerate(classes) if label_key(name) == "neutral"), None)
