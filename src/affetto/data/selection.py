"""Choosing and relabelling a manifest's clips, without touching their corpus."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BeforeValidator

from affetto.config import suggest
from affetto.data.labels import EMOTIONS, emotion_name, in_order, label_key, spelt_as
from affetto.data.manifest import Manifest
from affetto.errors import UserError, some


def _listed(wanted: Any) -> list[Any]:
    several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
    return list(wanted) if several else [wanted]


def _cells(wanted: Any) -> list[Any]:
    """As JSON can hold them. YAML makes a date of `2024-05-01`, and None of an empty cell."""
    if isinstance(wanted, Mapping) or not (values := _listed(wanted)):
        raise ValueError("it must be a value, or a list of values.")
    values = ["" if x is None else x.item() if isinstance(x, np.generic) else x for x in values]
    return [value if isinstance(value, int | float) else str(value) for value in values]


def _key(label: str) -> str:
    return label_key(emotion_name(label))


def _one_fate_each(pairs: dict[str, str | None]) -> dict[str, str | None]:
    fates: dict[str, str] = {}
    for old, new in pairs.items():
        if fates.setdefault(_key(old), _key(new or "")) != _key(new or ""):
            raise ValueError(f"it gives {emotion_name(old)} two new names.")
    return pairs


# Columns, each with the values that a clip may have there.
Filter = dict[str, Annotated[list[Any], BeforeValidator(_cells)]]
# Labels, each with its new name, or with None to drop its clips.
LabelMap = Annotated[dict[str, str | None], AfterValidator(_one_fate_each)]


def check_column(rows: Manifest, column: str, name: str) -> None:
    if column not in rows:
        raise UserError(
            f'{name} has no column "{column}".{suggest(column, rows.columns)} '
            f"It has: {some(rows.columns, 40)}."
        )


def matching(rows: Manifest, values: Mapping[str, Any], name: str) -> pd.Series:
    """Which clips have the given value in each column, or one of a list of values."""
    found = pd.Series(True, rows.index)
    for column, given in values.items():
        check_column(rows, column, name)
        for value in (wanted := _listed(given)):
            if not _equals(rows[column], [value]).any():
                present = sorted(set(rows[column].astype(str)))
                raise UserError(
                    f'No clip of {name} has "{value}" as its {column}. They have: {some(present)}.'
                )
        found &= _equals(rows[column], wanted)
    if not found.any():
        raise UserError(f"No clip of {name} has all of these values: {values}.")
    return found


def _equals(column: pd.Series, values: list[Any]) -> pd.Series:
    """A table's cells are text, and `age=30` should find "30", "030" and "30.0"."""
    numbers = [value for value in values if isinstance(value, Real) and value == value]
    truths = [str(value).lower() for value in values if isinstance(value, bool)]
    text = column.astype(str)
    same = column.isin(values) | text.isin(list(map(str, values))) | text.str.lower().isin(truths)
    return same | pd.to_numeric(column, errors="coerce").isin(numbers) if numbers else same


def mapped(labels: pd.Series, pairs: Mapping[str, str | None]) -> pd.Series:
    """Each label under its new name, which is empty if it is dropped. Renamings do not chain."""
    if not pairs:
        return labels
    present = in_order(labels.unique())
    names = pd.Series({_key(old): emotion_name(new or "") for old, new in pairs.items()})
    names = spelt_as(names, [*present, *names])
    return labels.map({label: names.get(_key(label), label) for label in present})


def check_map(labels: pd.Series, pairs: Mapping[str, str | None], name: str) -> list[str]:
    """Stop at a misspelt label. One that is merely absent gets a note: others may have it."""
    present = in_order(labels.unique())
    absent = [old for old in pairs if _key(old) not in map(_key, present)]
    unmapped = [label for label in present if _key(label) not in map(_key, pairs)]
    for old in absent:
        if emotion_name(old) not in EMOTIONS and (hint := suggest(old, unmapped)):
            raise UserError(f'{name} has no label "{old}" to map.{hint} It has: {some(present)}.')
    return [f"The map names {some(absent)}, which no clip of {name} has."] if absent else []


def sampling_order(rows: Manifest) -> pd.Index:
    """The rows in an order whose every beginning is even over classes, and over speakers.

    Classes take turns, and within each class its speakers do. The sounds' hashes settle the rest,
    so neither the files' names nor their order matter.
    """
    rows = rows.sort_values(["audio", "clip"])
    speaker, speakers = pd.factorize(rows["speaker"])
    label, labels = pd.factorize(rows["emotion"])
    # Each class starts its round at another speaker, or the first few would fill a small sample.
    seat = (speaker + label * len(speakers) // len(labels)) % len(speakers)
    rows = rows.assign(lap=rows.groupby(["emotion", "speaker"]).cumcount(), seat=seat)
    rows = rows.sort_values(["lap", "seat", "audio"])
    turns = rows.groupby("emotion").cumcount()
    return turns.sort_values(kind="stable").index
