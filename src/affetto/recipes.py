"""Presets: ready experiments, as entries for params.yaml or as a recipe for Python."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from ruamel.yaml import YAML

from affetto.config import parse, suggest
from affetto.data.augment import Augmentation
from affetto.errors import UserError
from affetto.evaluation.cross_validation import parse_experiment
from affetto.evaluation.experiment import Recipe
from affetto.evaluation.protocols import SplitSettings
from affetto.evaluation.tasks import task_of
from affetto.features.base import parse_features
from affetto.files import digest

FOLDER = Path(__file__).with_name("presets")
PRESETS = {path.stem: path for path in sorted(FOLDER.glob("[!_]*.yaml"))}
SCALING_FOLDS = 3  # the inner folds that correct a regressor's scale, where a preset has none
TEMPLATES = Environment(
    loader=FileSystemLoader(FOLDER), undefined=StrictUndefined, keep_trailing_newline=True
)


def check_preset(name: str) -> None:
    if name not in PRESETS:
        raise UserError(
            f'There is no preset "{name}".{suggest(name, PRESETS)} There are: {", ".join(PRESETS)}.'
        )


def render_preset(name: str, corpus: str, kind: str, target: str = "") -> str:
    """One or more YAML documents in the shape of params.yaml. `kind` is the corpus's reader."""
    check_preset(name)
    text = TEMPLATES.get_template(f"{name}.yaml").render(
        corpus=corpus,
        kind=kind,
        suffix="" if corpus == "ravdess" else f"-{corpus}",
        folds="benchmark" if kind == "ravdess" else "auto",
    )
    return _for_target(text, name, target) if target else text


def _for_target(preset: str, name: str, target: str) -> str:
    """The preset as regression. Its features keep their names, so that all targets share them."""
    yaml, written = YAML(), io.StringIO()
    parts = list(filter(None, yaml.load_all(preset)))
    word = re.sub(r"[^A-Za-z0-9_]+", "-", target).strip("-") or digest(target)[:8]
    for part in parts:
        for split in part.get("splits", {}).values():
            split["target"] = target
        for experiment in part.get("experiments", {}).values():
            model = parse_experiment(experiment, name).model
            task_of(SplitSettings(clips="", target=target)).check(model, f"The preset {name}")
            experiment["split"] += f"-{word}"
            experiment["inner_folds"] = experiment.get("inner_folds") or SCALING_FOLDS
        for evaluation in part.get("evaluations", {}).values():
            evaluation["experiment"] += f"-{word}"
            for key in ("adapt_on", "neutral_on"):
                evaluation.pop(key, None)
        for section in part.keys() & {"splits", "experiments", "evaluations"}:
            part[section] = {f"{key}-{word}": entry for key, entry in part[section].items()}
    yaml.dump_all(parts, written)
    return written.getvalue()


def preset_recipe(name: str, kind: str = "", changes: Mapping[str, Any] = {}) -> Recipe:
    """A preset's one experiment. `changes` has its keys, with a mapping for each of its parts."""
    sections: dict[str, dict[str, Any]] = {}
    for part in filter(None, YAML(typ="safe").load_all(render_preset(name, "data", kind))):
        for section, entries in part.items():
            sections[section] = sections.get(section, {}) | (entries or {})
    # A preset may set others beside the experiment of its own name.
    own = {key: x for key, x in sections["experiments"].items() if key == f"{name}-data"}
    sections["experiments"] = own if name == "from-general" else sections["experiments"]
    if len(sections["experiments"]) > 1 or sections.get("pools"):
        raise UserError(
            f"{name} has several experiments or corpora. Use `affetto run {name}` for it."
        )
    (entry,) = sections["experiments"].values()
    features = sections["features"][entry["features"]]
    usual = {
        "features": features,
        "split": sections["splits"][entry["split"]],
        "augmentation": sections.get("augmentations", {}).get(features["clips"]),
        "model": entry["model"],
    }
    parts = {key: _changed(key, part, changes.get(key, {})) for key, part in usual.items()}
    if target := changes.get("target"):
        parts["split"]["target"] = target
    if parts["split"].get("target"):
        entry["inner_folds"] = entry.get("inner_folds") or SCALING_FOLDS
    entry |= {key: changes[key] for key in changes.keys() - {*usual, "target"}}
    augmentation = parts["augmentation"] or None
    return Recipe(
        name,
        parse_experiment(entry | {"model": parts["model"]}, name),
        parse_features(parts["features"], "features"),
        parse(SplitSettings, parts["split"], "split"),
        parse(Augmentation, {"clips": "data", **augmentation}, "augmentation")
        if augmentation
        else None,
    )


def _changed(key: str, usual: dict[str, Any] | None, changes: Any) -> dict[str, Any]:
    """Another `kind` has other settings, so none of the preset's carry over to it."""
    if changes is None and key == "augmentation":
        return {}
    if not isinstance(changes, Mapping):
        raise UserError(f"{key}: give its settings as a dict, as they stand in params.yaml.")
    usual = usual or {}
    same_kind = changes.get("kind", usual.get("kind")) == usual.get("kind")
    return {**usual, **changes} if same_kind else dict(changes)
