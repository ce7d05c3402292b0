"""Presets: ready experiments, as entries for params.yaml or as a recipe for Python."""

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
from affetto.features.base import parse_features

FOLDER = Path(__file__).with_name("presets")
PRESETS = {path.stem: path for path in sorted(FOLDER.glob("[!_]*.yaml"))}
TEMPLATES = Environment(
    loader=FileSystemLoader(FOLDER), undefined=StrictUndefined, keep_trailing_newline=True
)


def check_preset(name: str) -> None:
    if name not in PRESETS:
        raise UserError(
            f'There is no preset "{name}".{suggest(name, PRESETS)} There are: {", ".join(PRESETS)}.'
        )


def render_preset(name: str, corpus: str, kind: str) -> str:
    """One or more YAML documents in the shape of params.yaml. `kind` is the corpus's reader."""
    check_preset(name)
    return TEMPLATES.get_template(f"{name}.yaml").render(
        corpus=corpus,
        kind=kind,
        suffix="" if corpus == "ravdess" else f"-{corpus}",
        folds="benchmark" if kind == "ravdess" else "auto",
    )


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
    entry |= {key: changes[key] for key in changes.keys() - usual.keys()}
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
