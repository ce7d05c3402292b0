"""Ready experiments, which are copied into params.yaml."""

from typing import Any

from ruamel.yaml import YAML

from affetto.config import suggest
from affetto.data.readers.demos import HOW_TO_GET
from affetto.errors import UserError
from affetto.pipeline.params import Params, edit_params, read_params, set_entry
from affetto.pipeline.workspace import Workspace
from affetto.recipes import FOLDER, check_preset, render_preset

USUAL = ["whisper", "compare-svm", "cnn"]
PUBLIC = {path.stem: path for path in (FOLDER / "corpora").glob("*.yaml")}


def write_presets(
    workspace: Workspace, presets: list[str], corpus: str | None = None, target: str = ""
) -> None:
    """Add the entries that params.yaml lacks. Those that it has stay as the user left them."""
    params = read_params(workspace)
    if not presets and (corpus or target or not params.experiments):
        presets = USUAL
    for name in presets:
        check_preset(name)
    if not presets:
        return
    corpus = corpus or _usual_corpus(params)
    if "cross-corpus" in presets and corpus == "ravdess":
        raise UserError(
            "cross-corpus needs a corpus to set against RAVDESS. Name it with --corpus."
        )
    kind = params.corpora[corpus].kind if corpus in params.corpora else corpus
    rendered = [render_preset(name, corpus, kind, target) for name in presets]
    if target and corpus in params.corpora and workspace.raw(params.corpora[corpus].raw).is_dir():
        _check_target(workspace, corpus, target)
    write_entries(workspace, rendered)


def _check_target(workspace: Workspace, corpus: str, target: str) -> None:
    """Before it is in params.yaml, where a slip of the pen would stop every later run."""
    from affetto.evaluation.protocols import SplitSettings, labelled
    from affetto.pipeline.stages import _read_corpus

    labelled(_read_corpus(workspace, corpus).manifest, SplitSettings(clips=corpus, target=target))


def write_entries(workspace: Workspace, presets: list[str]) -> None:
    """Of rendered presets, and of the public corpora that they name."""
    params = read_params(workspace)
    with edit_params(workspace) as document:
        for preset in presets:
            _merge(document, preset)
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
    split = document["splits"].get(experiment.get("split"), {})
    return split.get("clips"), split.get("target")


def _lacking(document: Any) -> list[str]:
    """The corpora that some entry names and none defines."""
    document = {section: entries or {} for section, entries in document.items()}
    sections = ("splits", "augmentations", "features", "evaluations")
    named = [entry.get("clips") for section in sections for entry in document[section].values()]
    named += [name for pool in document["pools"].values() for name in pool.get("corpora", [])]
    defined = {None, *document["corpora"], *document["pools"], *document["augmentations"]}
    return [name for name in dict.fromkeys(named) if name not in defined]
