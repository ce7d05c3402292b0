"""Scoring a trained experiment under other conditions, or on another corpus."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import AfterValidator, NonNegativeInt

from affetto.config import Settings
from affetto.corpora.labels import emotion_name
from affetto.corpora.manifest import Manifest
from affetto.evaluation.fitted import Fitted
from affetto.evaluation.metrics import summarise
from affetto.evaluation.predictions import predictions
from affetto.shards import Shards

DRAWS = 5  # of the clips that a speaker's model is adapted on


class Evaluation(Settings):
    experiment: str
    clips: str
    conditions: list[Literal["telephone", "noise", "room", "quiet", "padded"]] = []  # noqa: RUF012
    emotions: list[Annotated[str, AfterValidator(emotion_name)]] | None = None
    adapt_on: NonNegativeInt = 0  # unlabelled clips of each speaker


@dataclass(frozen=True)
class Trial:
    rows: Manifest  # with a `label`, and the `fold` whose model never heard the speaker
    models: Mapping[int, Fitted]
    classes: list[str]
    answers: list[str]  # the classes that a model may answer with

    def predict(self, shards: Shards) -> pd.DataFrame:
        parts = self.rows.groupby("fold")
        return pd.concat(self._table(rows, self.models[fold], shards) for fold, rows in parts)

    def _table(self, rows: Manifest, fitted: Fitted, shards: Shards) -> pd.DataFrame:
        outputs = fitted.outputs([shards[audio] for audio in rows["audio"]])
        allowed = np.where(np.isin(self.classes, self.answers), outputs.scores, -np.inf)
        fold = rows["fold"].iloc[0]
        return predictions(rows, fold, fitted, replace(outputs, scores=allowed), self.classes)

    def adaptation(self, shards: Shards, count: int) -> dict[str, dict[str, Any]]:
        """Each speaker's model hears some of their clips unlabelled, and is tested on the others.

        Clips of one emotion put that emotion at risk, so its other clips are also scored alone.
        """
        random = np.random.default_rng(0)
        tables: dict[str, list[pd.DataFrame]] = defaultdict(list)
        for (fold, _), rows in self.rows.groupby(["fold", "speaker"]):
            draws = {
                "mixed": [rows] * DRAWS,
                "one-emotion": [own for _, own in rows.groupby("label")],
            }
            for kind, sources in draws.items():
                for source in (source for source in sources if len(source) > 1):
                    heard = source.sample(min(count, len(source) // 2), random_state=random)
                    fitted = self.models[fold].adapted([shards[a] for a in heard["audio"]])
                    others = rows[~rows["recording"].isin(heard["recording"])]
                    if len(others):
                        tables[kind].append(table := self._table(others, fitted, shards))
                        if kind == "one-emotion":
                            tables["that-emotion"].append(
                                table[table["label"].isin(heard["label"])]
                            )
        return {k: summarise(pd.concat(t, ignore_index=True)) for k, t in tables.items() if t}
