"""The search space: settings that are given as lists or ranges, and the candidates among them."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, Self, get_origin

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from affetto.config import Settings, parse, parse_kind
from affetto.errors import UserError
from affetto.models import KINDS
from affetto.models.base import Model

USUAL_TRIALS = 20  # where a range leaves no grid to go through
FIXED = ("start", "reduced")  # they decide a result's caveats, which all of its folds share
LISTS = (list, tuple, range, np.ndarray)

Space = dict[str, list[Any] | dict[str, Any]]  # as JSON: some values, or the fields of a `Range`
Candidate = dict[str, Any]  # a value for each searched setting


class Search(Settings):
    folds: int = Field(default=3, ge=2)  # of each training side
    trials: PositiveInt | None = (
        None  # candidates drawn at random; by default a grid is gone through
    )


class Range(Settings):
    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError("`low` must be less than `high`.")
        if self.log and self.low <= 0:
            raise ValueError("with `log: true`, `low` must be more than 0.")
        return self

    def rvs(self, random_state: np.random.RandomState) -> int | float:
        """One draw, as scikit-learn asks of a distribution."""
        whole = isinstance(self.low, int)
        ends = np.array([self.low, self.high + whole])
        draw = random_state.uniform(*(np.log(ends) if self.log else ends))
        draw = np.exp(draw) if self.log else draw
        return min(max(int(draw) if whole else float(f"{draw:.4g}"), self.low), self.high)


def parse_model(entry: Any, where: str) -> tuple[Model, Space]:
    """The model with the first value of each searched setting, and all of those values, checked."""
    given = _searched(entry, where)
    first = {name: values[0] for name, values in given.items()}
    model = parse_kind(KINDS, {**entry, **first} if given else entry, where)
    space: Space = {}
    for name, values in sorted(given.items()):
        models = (configured(model, {name: value}, where) for value in values)
        typed = [x.model_dump(mode="json").get(name, getattr(x, name)) for x in models]
        if isinstance(entry[name], Mapping):
            if type(typed[0]) not in (int, float):
                raise UserError(f"{where}.{name}: only a number can have a range. Give a list.")
            log = Range(**entry[name]).log
            space[name] = {"low": typed[0], "high": typed[1], "log": log}
        elif len(distinct := _distinct(typed)) > 1:
            space[name] = distinct
    if fixed := sorted(space.keys() & FIXED):
        raise UserError(f"{where}.{fixed[0]}: it cannot be searched. Make an experiment for each.")
    return model, space


def _searched(entry: Any, where: str) -> dict[str, list[Any]]:
    """The values of each list, and the ends of each range."""
    if not isinstance(entry, Mapping) or (kind := str(entry.get("kind"))) not in KINDS:
        return {}
    fields, given = resolve_name(KINDS[kind]).model_fields, {}
    for name in (name for name in entry if name in fields):
        if isinstance(value := entry[name], Mapping):
            ends = parse(Range, value, f"{where}.{name}")
            given[name] = [ends.low, ends.high]
        elif isinstance(value, LISTS):
            values = value.tolist() if isinstance(value, np.ndarray) else list(value)
            takes_list = get_origin(fields[name].annotation) in LISTS
            if takes_list and not any(isinstance(x, LISTS) for x in values):
                continue
            if not values:
                raise UserError(f"{where}.{name}: the list is empty. Give the values to try.")
            given[name] = values
    return given


def configured(model: Model, candidate: Candidate, where: str = "model") -> Model:
    """The model with a candidate's settings. `layers` is the features' part of it."""
    changes = {name: value for name, value in candidate.items() if name != "layers"}
    return parse(type(model), model.model_dump() | changes, where)


def candidates(space: Space, search: Search, seed: int) -> list[Candidate]:
    """The whole grid or, with a range or with `trials`, a seeded sample."""
    from sklearn.model_selection import ParameterGrid, ParameterSampler

    axes = {name: Range(**x) if isinstance(x, dict) else x for name, x in space.items()}
    ranged = any(isinstance(axis, Range) for axis in axes.values())
    if not ranged and (not search.trials or search.trials >= len(ParameterGrid(axes))):
        drawn = ParameterGrid(axes)
    else:
        drawn = ParameterSampler(axes, search.trials or USUAL_TRIALS, random_state=seed % 2**32)
    return _distinct([dict(sorted(candidate.items())) for candidate in drawn])


def _distinct(values: list[Any]) -> list[Any]:
    return list({repr(value): value for value in values}.values())
