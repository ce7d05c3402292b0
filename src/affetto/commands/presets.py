"""Ready experiments, which are copied into params.yaml."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from ruamel.yaml import YAML

from affetto.commands.entries import set_entry
from affetto.config import suggest
from affetto.corpora.demos import HOW_TO_GET
from affetto.errors import UserError
from affetto.stages.params import Params, edit_params, read_params
from affetto.workspace import Workspace

FOLDER = Path(__file__).parents[1] / "presets"
USUAL = ["whisper", "compare-svm", "cnn"]
PRESETS = {path.stem: path for path in sorted(FOLDER.glob("[!_]*.yaml"))}
PUBLIC = {path.stem: path for path in (FOLDER / "corpora").glob("*.yaml")}
TEMPLATES = Environment(
    loader=FileSystemLoader(FOLDER), undefined=StrictUndefined, keep_trailing_newline=True
)


def write_presets(workspace: Workspace, presets: list[str], corpus: str | None = None) -> None:
    """Add the entries that params.yaml lacks. Those that it has stay as the user left them."""
    params = read_params(workspace)
    if not presets and (corpus or not params.experiments):
        presets = USUAL
    if unknown := [name for name in presets if name not in PRESETS]:
        raise UserError(
            f'There is no preset "{unknown[0]}".{suggest(unknown[0], PRESETS)} '
            f"There are: {', '.join(PRESETS)}."
        )
    if not presets:
        return
    corpus = corpus or _usual_corpus(params)
    if "cross-corpus" in presets and corpus == "ravdess":
        raise UserError(
            "cross-corpus needs a corpus to set against RAVDESS. Name it with --corpus."
        )
    kind = params.corpora.get(corpus, {}).get("kind", corpus)
    context = {
        "corpus": corpus,
        "kind": kind,
        "suffix": "" if corpus == "ravdess" else f"-{corpus}",
        "folds": "benchmark" if kind == "ravdess" else "auto",
    }
    with edit_params(workspace) as document:
        for name in presets:
            _merge(document, TEMPLATES.get_template(f"{name}.yaml").render(context))
        for name in _lacking(document):
            if name not in PUBLIC:
                way_out = (
                    HOW_TO_GET if name == "demos" else f"Give it with `affetto add {name} PATH`."
                )
                raise UserError(
                    f'There is no corpus "{name}".{suggest(name, params.corpora)} {way_out}'
                )
            _merge(document, PUBLIC[name].read_text(encoding="utf-8"))


def _usual_corpus(params: Params) -> str:
    if not params.corpora or "ravdess" in params.corpora:
        return "ravdess"
    if len(params.corpora) > 1:
        raise UserError(f"Say which corpus with --corpus: {', '.join(params.corpora)}.")
    return next(iter(params.corpora))


def _merge(document: Any, preset: str) -> None:
    """A preset is one or more YAML documents in the shape of params.yaml."""
    for part in filter(None, YAML().load_all(preset)):
        for section, entries in part.items():
            for name, entry in (entries or {}).items():
                if name not in (document[section] or {}):
                    set_entry(document, section, name, entry)
                elif section == "experiments" and _corpus(
                    document, document[section][name]
                ) != _corpus(document, entry):
                    raise UserError(
                        f'The experiment "{name}" is there already, on other clips. '
                        "Rename it in params.yaml, or add the corpus under another name."
                    )


def _corpus(document: Any, experiment: Any) -> Any:
    return document["splits"].get(experiment.get("split"), {}).get("clips")


def _lacking(document: Any) -> list[str]:
    """The corpora that some entry names and none defines."""
    document = {section: entries or {} for section, entries in document.items()}
    sections = ("splits", "augmentations", "features", "evaluations")
    named = [entry.get("clips") for section in sections for entry in document[section].values()]
    named += [name for pool in document["pools"].values() for name in pool.get("corpora", [])]
    defined = {None, *document["corpora"], *document["pools"], *document["augmentations"]}
    return [name for name in dict.fromkeys(named) if name not in defined]
