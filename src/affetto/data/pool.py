"""Several corpora under one name."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Literal, Self

import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from affetto.config import Settings, suggest
from affetto.data.duplicates import by_content, connected_groups, group_duplicates
from affetto.data.labels import in_order, label_key, one_spelling
from affetto.data.manifest import COLUMNS, Manifest, Origin
from affetto.data.raters import VOTES, mapped_votes
from affetto.data.reading import Reading
from affetto.data.selection import LabelMap, check_map, mapped, sampling_order
from affetto.data.speakers import UNNAMED, namesakes, speaker_key
from affetto.errors import UserError, some


class Pool(Settings):
    corpora: tuple[str, ...] = Field(min_length=1)
    emotions: Literal["shared", "all"] = "shared"
    # Each by the name of a corpus.
    maps: dict[str, LabelMap] = {}  # noqa: RUF012
    weights: dict[str, PositiveFloat] = {}  # noqa: RUF012
    most: dict[str, PositiveInt] = {}  # noqa: RUF012  # clips

    @model_validator(mode="after")
    def _names_its_own_corpora(self) -> Self:
        for setting in ("maps", "weights", "most"):
            for name in sorted(getattr(self, setting).keys() - set(self.corpora)):
                raise ValueError(
                    f'`{setting}` names "{name}", which is not among its `corpora`.'
                    f"{suggest(name, self.corpora)}"
                )
        return self

    def weighted(self, origin: Origin) -> Origin:
        return origin.model_copy(update={"weight": self.weights.get(origin.name, 1.0)})


def pooled(
    pool: Pool, readings: Mapping[str, Reading], raw: Path, cache: Path | None = None
) -> tuple[Manifest, list[str]]:
    """The manifest, and what a user should know about it."""
    origins = {name: reading.origin for name, reading in readings.items()}
    rows = pd.concat([readings[name].manifest for name in sorted(readings)], ignore_index=True)
    rows = rows.fillna({name: "" for name in rows if name not in COLUMNS})
    prints = {sound: p for reading in readings.values() for sound, p in reading.prints.items()}
    rows["clip"] = rows["source"] = rows["corpus"] + "/" + rows["clip"]
    rows["recording"] = group_duplicates(by_content(rows, raw), prints, cache)
    notes, unlabelled = [], rows["emotion"] == ""
    for name, pairs in pool.maps.items():
        own = rows["corpus"] == name
        notes += check_map(rows["emotion"][own], pairs, name)
        if VOTES in rows:
            rows.loc[own, VOTES] = mapped_votes(rows[own], pairs)
        rows.loc[own, "emotion"] = mapped(rows["emotion"][own], pairs)
    rows["emotion"] = one_spelling(rows["emotion"])
    kept = unlabelled | (rows["emotion"] != "")
    kept &= rows["emotion"].isin(_emotions(pool, rows[kept]))
    left = in_order(filter(None, rows["emotion"][~kept]))
    if emptied := sorted(set(rows["corpus"]) - set(rows["corpus"][kept])):
        raise UserError(f"`maps` drops every clip of {some(emptied)}. Take it out of the pool.")
    for name, most in pool.most.items():
        order = sampling_order(rows[kept & (rows["corpus"] == name)])
        if len(order) > most:
            kept[order[most:]] = False
            notes.append(f"Kept {most:,} of the {len(order):,} clips of {name}.")

    casts = rows["corpus"].map({name: f"{origin.cast}/" for name, origin in origins.items()})
    # Unnamed speakers count as one, who is held out whole: that cannot leak.
    speakers = casts + rows["speaker"].replace("", UNNAMED)
    same_name = _namesakes(rows, "speaker", speakers, speaker_key, origins)
    # A split cannot see who shares a recording that the pool leaves out.
    sharer = speakers.groupby(rows["recording"]).transform("first")
    same_sound = zip(speakers[~kept], sharer[~kept], strict=True)
    sentences = (casts + rows["sentence"]).where(rows["sentence"] != "", "")
    same_text = _namesakes(rows, "sentence", sentences, label_key, origins)
    rows["speaker"] = _joined(speakers, [*same_name, *same_sound])
    rows["sentence"] = _joined(sentences, same_text)

    if guessed := sorted({" and ".join(pair) for pair in same_name if pair[0] != pair[1]}):
        notes.append(
            f"Taken to be one person, as their names agree: {some(guessed, 3)}. If they are other "
            "people, add each corpus with its own --voices NAME, or set `voices` in params.yaml."
        )
    if left:
        notes.append(f"Left out, as not every corpus has them: {some(left)}.")
    return rows[kept].reset_index(drop=True), notes


def _emotions(pool: Pool, rows: Manifest) -> set[str]:
    if pool.emotions == "all" or rows.empty:
        return set(rows["emotion"])
    emotions = {name: set(own) for name, own in rows.groupby("corpus")["emotion"]}
    shared = set.intersection(*emotions.values())
    if len(shared) < 2:
        have = "; ".join(f"{name} has {some(in_order(own))}" for name, own in emotions.items())
        raise UserError(f"The corpora share fewer than two emotions: {have}. Set `emotions: all`.")
    return shared


def _namesakes(
    rows: Manifest,
    column: str,
    ids: pd.Series,
    key: Callable[[str], str],
    origins: Mapping[str, Origin],
) -> list[tuple[str, str]]:
    names = rows[["corpus"]].assign(key=rows[column].map(key), id=ids)
    return list(namesakes(origins, names[rows[column] != ""]))


def _joined(names: pd.Series, pairs: Iterable[tuple[str, str]]) -> pd.Series:
    """One name for each linked group: a RAVDESS actor's if any, as `folds: benchmark` needs."""
    first = connected_groups(pairs)
    actors = {group: name for name, group in first.items() if name.startswith("ravdess/")}
    return names.map(lambda name: actors.get(first[name], first[name]) if name in first else name)
