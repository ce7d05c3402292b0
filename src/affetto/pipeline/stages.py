"""The stages of dvc.yaml: each reads its settings, calls the library and writes its outputs."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from affetto.data.dataset import Dataset
from affetto.data.manifest import audit_duplicates, describe_with_duplicates, read_manifest
from affetto.data.pool import pooled
from affetto.data.readers.demos import HOW_TO_GET
from affetto.data.reading import Reading, read_corpus
from affetto.errors import UserError, some
from affetto.evaluation.folds import read_speaker_folds, write_speaker_folds
from affetto.evaluation.results import Provenance
from affetto.evaluation.splits import make_split, read_split, write_split
from affetto.features.store import FeatureSet
from affetto.files import atomic_write, read_json, remove, write_csv, write_json, write_text
from affetto.pipeline.params import read_params
from affetto.pipeline.running import check_not_rewritten
from affetto.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from affetto.evaluation.cross_corpus import TrainingSet

CHOICES = "choices.json"  # of a search, among an experiment's fits

# Follows a training, and gives what is to be called with each finished fold's curve.
Tracker = Callable[[Workspace, Provenance], AbstractContextManager[Callable[..., None]]]


def download(workspace: Workspace, key: str) -> None:
    """A public corpus, from its URL or from a local copy."""
    from affetto.pipeline.download import download_corpus

    download_corpus(workspace, key)


def prepare(workspace: Workspace, key: str) -> None:
    """The manifest of a corpus, and its audit for duplicates."""
    reading = _read_corpus(workspace, key)
    _write_clips(workspace, key, Dataset(reading.manifest, [reading.origin]), reading.notes)


def pool(workspace: Workspace, key: str) -> None:
    """The same for several corpora together."""
    settings = read_params(workspace).pools[key]
    readings = {name: _read_corpus(workspace, name) for name in settings.corpora}
    manifest, notes = pooled(settings, readings, workspace.corpora, workspace.cache)
    origins = [settings.weighted(reading.origin) for reading in readings.values()]
    _write_clips(workspace, key, Dataset(manifest, origins), notes)


def split(workspace: Workspace, key: str) -> None:
    """The fold of every clip."""
    settings = read_params(workspace).splits[key]
    manifest, folds_file = (
        read_manifest(workspace.clips(settings.clips)),
        workspace.speaker_folds(key),
    )
    earlier = read_speaker_folds(folds_file, settings)
    made = make_split(manifest, settings, earlier)
    audit, folds = made.plan(manifest).audit, made.speaker_folds(manifest)
    with atomic_write(workspace.split(key)) as draft:
        write_split(draft, made)
        write_json(draft / "audit.json", audit)
    write_speaker_folds(folds_file, settings, folds)
    if made.protocol == "clips" != settings.protocol:
        print(
            f"{settings.clips} names fewer than two speakers, so no score for unseen speakers can "
            "be given. Its clips are split at random, and its scores are marked."
        )
    for speaker in (name for name in folds if earlier.get(name, folds[name]) != folds[name]):
        print(f"Speaker {speaker} has moved from fold {earlier[speaker]} to {folds[speaker]}.")
    for note in audit["notes"]:
        print(note)


def augment(workspace: Workspace, key: str) -> None:
    """A dataset with its augmented copies."""
    from affetto.data import augment as augmentation

    settings = read_params(workspace).augmentations[key]
    data = augmentation.augment(load_clips(workspace, settings.clips), settings, workspace.cache)
    with atomic_write(workspace.clips(key)) as draft:
        data.save(draft)


def features(workspace: Workspace, key: str) -> None:
    """An array for each clip of a dataset."""
    params = read_params(workspace)
    clips, settings = params.features[key]
    extractor = settings.on(params.compute.accelerator)
    made = FeatureSet.extract(load_clips(workspace, clips), extractor, workspace.cache)
    made.settings["features"] = {"clips": clips, **made.settings["features"]}
    with atomic_write(workspace.features(key)) as draft:
        made.save(draft)


def train(
    workspace: Workspace, key: str, track: Tracker = lambda *_: nullcontext(lambda *_: None)
) -> None:
    """An experiment's out-of-fold predictions, its scores, and a bundle fitted on all its clips."""
    from affetto.api import save_bundle
    from affetto.evaluation.experiment import CrossValidation
    from affetto.pipeline.results import write_reports
    from affetto.reporting.choices import choice_lines

    params = read_params(workspace)
    settings = params.experiments[key]
    arrays = FeatureSet.load(workspace.features(settings.features), workspace.corpora)
    experiment = CrossValidation(key, settings, arrays, read_split(workspace.split(settings.split)))
    provenance = experiment.provenance
    provenance.features.check_files(arrays.encoder)
    scratch = workspace.state / "fits" / provenance.key
    with track(workspace, provenance) as on_fold:
        trained = experiment.run(scratch, params.compute, on_fold)
        with (
            atomic_write(workspace.fits(key)) as fits,
            atomic_write(workspace.bundle(key)) as bundle,
        ):
            trained.models.save(fits)
            write_json(fits / "details.json", trained.result.details)
            write_json(fits / "audit.json", trained.audit)
            if search := trained.result.metrics.get("search"):
                write_json(fits / CHOICES, search["chosen"])
            save_bundle(trained, bundle, workspace.cache)
            write_reports(workspace, trained.result)
    remove(scratch)
    caveats = (f"({caveat})" for caveat in provenance.caveats)
    measure = provenance.task.measure
    score = measure.text(trained.result.metrics[measure.name])
    print(f"{key}: {score}{measure.unit} {measure.title}", *caveats)
    for line in choice_lines(trained.result.metrics):
        print(line)


def evaluate(workspace: Workspace, key: str) -> None:
    """Scores under noise and channels, on another corpus, or adapted to speakers."""
    from affetto.evaluation.cross_corpus import FoldModels, evaluate_models
    from affetto.evaluation.search import with_choices
    from affetto.reporting.formatting import accounting

    settings = read_params(workspace).evaluations[key]
    training = _training_set(workspace, settings.experiment)
    models = FoldModels.load(workspace.fits(settings.experiment), training, workspace.corpora)
    if "search" in models.provenance.parameters:
        models = with_choices(models, read_json(workspace.fits(settings.experiment) / CHOICES))
    found, predictions = evaluate_models(
        models, load_clips(workspace, settings.clips), settings, workspace.cache
    )
    write_json(workspace.evaluation(key), found)
    with atomic_write(workspace.evaluated(key)) as draft:
        write_csv(draft, predictions)
    print(f"{key}:", *accounting(found))


def report(workspace: Workspace) -> None:
    """One page, its figures, and a model card for each experiment."""
    from affetto.papers.report import sections
    from affetto.pipeline.results import read_evaluations, read_results
    from affetto.reporting.card import model_card
    from affetto.reporting.formatting import ranked
    from affetto.reporting.page import report_page

    results = ranked(read_results(workspace))
    by_experiment = read_evaluations(workspace, read_params(workspace).evaluations)
    evaluations = {name: found for own in by_experiment.values() for name, found in own.items()}
    audits = {
        name: read_json(workspace.fits(name) / "audit.json")
        for name in read_params(workspace).experiments
    }
    with (
        atomic_write(workspace.reports / "index.html") as page,
        atomic_write(workspace.reports / "figures") as figures,
        atomic_write(workspace.reports / "cards") as cards,
    ):
        figures.mkdir()
        cards.mkdir()
        papers = sections([x for x in results if x.provenance.classes], figures)
        write_text(page, report_page(results, evaluations, audits, figures, papers))
        for result in results:
            own = list(by_experiment[result.name].values())
            card = model_card(result.provenance, result.metrics, own)
            write_text(cards / f"{result.name}.md", card)


def load_clips(workspace: Workspace, name: str) -> Dataset:
    return Dataset.load(workspace.clips(name), workspace.corpora)


def _read_corpus(workspace: Workspace, name: str) -> Reading:
    corpus = read_params(workspace).corpora[name]
    if not workspace.raw(corpus.raw).is_dir():
        way_out = f"Fetch it with `dvc pull`, or give it with `affetto add {corpus.raw} PATH`."
        raise UserError(
            f"data/raw/{corpus.raw} is missing. {HOW_TO_GET if corpus.kind == 'demos' else way_out}"
        )
    check_not_rewritten(workspace, corpus.raw)
    reading = read_corpus(corpus, name, workspace.raw(corpus.raw), workspace.cache)
    if outside := [path for path in reading.manifest["path"] if Path(path).is_absolute()]:
        raise UserError(
            f"{name} lists files outside data/raw/{corpus.raw}, which DVC does not version: "
            f"{some(outside, 3)}. Copy them in with `affetto add {name} TABLE`."
        )
    return reading


def _write_clips(workspace: Workspace, name: str, data: Dataset, notes: list[str]) -> None:
    with atomic_write(workspace.clips(name)) as draft:
        data.save(draft)
        write_json(draft / "audit.json", audit_duplicates(data.frame))
    print(f"{name}: {describe_with_duplicates(data.frame)}", *notes, sep="\n")


def _training_set(workspace: Workspace, experiment: str) -> "TrainingSet":
    from affetto.evaluation.cross_corpus import TRAINING_SET, TrainingSet

    if (folder := workspace.fits(experiment) / TRAINING_SET).exists():
        return TrainingSet.read(folder)
    # Fits from release 0.1.0 do not list their clips.
    settings = read_params(workspace).experiments[experiment]
    manifest = read_manifest(workspace.features(settings.features))
    return TrainingSet.of(manifest, read_split(workspace.split(settings.split)).plan(manifest))
