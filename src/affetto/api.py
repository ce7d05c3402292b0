"""The Python interface: embeddings, cross-validation, fitting and evaluation, with no workspace."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import numpy as np
import pandas as pd

from affetto.audio.conditions import CONDITIONS
from affetto.config import parse
from affetto.data.dataset import Dataset, decode_clip, in_reading_order
from affetto.data.manifest import COLUMNS, Manifest, is_original
from affetto.data.probe import probe_files
from affetto.errors import UserError
from affetto.evaluation.cross_corpus import (
    FINAL,
    Evaluation,
    Evaluator,
    evaluate_models,
    in_task,
)
from affetto.evaluation.experiment import CrossValidation, Recipe, Trained
from affetto.evaluation.results import CURVE_COLUMNS, Provenance, Result
from affetto.evaluation.splits import Split, make_split
from affetto.evaluation.training_record import TrainingRecord
from affetto.features.store import extract_features
from affetto.files import StrPath, write_text
from affetto.inference.bundle import Bundle, write_bundle
from affetto.inference.recognizer import Recognizer
from affetto.models.base import Compute, one_row
from affetto.parallel import thread_map
from affetto.recipes import preset_recipe
from affetto.reporting.card import model_card
from affetto.reporting.formatting import accounting
from affetto.shards import cache_folder, temporary_folder

log = logging.getLogger("affetto")


def embed(
    clips: Dataset | pd.DataFrame | Iterable[StrPath],
    preset: str = "whisper",
    *,
    cache: StrPath | None = None,
    **features: Any,
) -> np.ndarray:
    """An embedding for each clip.

    Args:
        clips: A dataset, some rows of its `frame`, or a list of audio files. A file is embedded
            whole, so give the dataset or its rows where clips have a `start`, `end` or `channel`.
        preset: Whose features to compute, such as `whisper`, `whisper-base` or `compare-svm`.
        cache: A folder that keeps the work on each clip. By default it is `AFFETTO_CACHE` or,
            without that, a temporary one that lasts as long as the process. A workspace's
            `.affetto/cache` can be given, to share its work.
        features: Changes to the preset's features, such as `encoder` or `layers`.

    Returns:
        A float32 array with a row for each clip, in their order. Features that have frames, such
        as MFCCs, are averaged over time.

    >>> data = Dataset.read("labels.csv")
    >>> embed(data, encoder="openai/whisper-tiny", layers=[2, 3]).shape
    (32, 3840)
    >>> embed(data.frame["path"][:2], "compare-svm").shape
    (2, 6373)
    """
    extractor = preset_recipe(preset, "", {"features": features}).features
    data = _as_dataset(clips, folder := cache_folder(cache))
    arrays = extract_features(data, extractor, folder)
    rows = (one_row(arrays[audio]) for audio in data.frame["audio"])
    width = arrays[data.frame["audio"].iloc[0]].shape[1]
    return np.fromiter(rows, np.dtype((np.float32, width)), len(data))


def cross_validate(
    data: Dataset, preset: str = "whisper", *, cache: StrPath | None = None, **changes: Any
) -> Result:
    """Train a model for each fold, and score it on the speakers that it has not heard.

    The result equals that of `affetto run PRESET` on the same clips.

    Args:
        data: The labelled clips. Without speakers they are split at random, and the result's
            caveats say so.
        preset: Such as `whisper`, `whisper-base`, `compare-svm` or `cnn`.
        cache: As in `embed`.
        changes: To the preset, with the keys of params.yaml: `split`, `features`, `model` and
            `augmentation` each take a dict, and `seed` and `inner_folds` a number.
            `augmentation=None` turns it off. `target` names a column of ratings to learn, such
            as `arousal`, in place of the emotions. A list or a range for a setting of the model,
            or for `layers`, is searched on inner folds, and `seed` may be a list.

    Returns:
        A result, with `metrics` (such as `uar`, `uar_low` and `uar_high`), and `predictions`,
        a DataFrame with each clip's out-of-fold probabilities. With a `target`, the metrics have
        `ccc`, `ccc_low` and `ccc_high`, and the predictions a value and its 90% interval.

    >>> result = cross_validate(Dataset.read("labels.csv"), "compare-svm", split={"folds": 2})
    >>> result.metrics["uar"] > 0.5, len(result.predictions)
    (True, 32)
    """
    recipe = preset_recipe(preset, _checked(data).kind, {"bundle": False, **changes})
    return train(data, recipe, cache_folder(cache)).result


def fit(
    data: Dataset, preset: str = "whisper", *, cache: StrPath | None = None, **changes: Any
) -> Recognizer:
    """Fit a model on all the clips, and calibrate it on folds of held-out speakers.

    The arguments are those of `cross_validate`.

    Returns:
        A recognizer. Its `save` writes a bundle, with a model card.

    >>> data = Dataset.read("labels.csv")
    >>> model = fit(data, "compare-svm")
    >>> model.predict(data.where(emotion="anger").frame["path"][0]).emotion
    'anger'
    >>> model.save("my-model")
    """
    recipe = preset_recipe(preset, _checked(data).kind, changes)
    trained = train(data, recipe, folder := cache_folder(cache))
    if FINAL not in trained.models.classifiers:
        raise UserError(why_no_bundle(trained.result.provenance))
    save_bundle(trained, bundle := Path(mkdtemp(dir=temporary_folder())), folder)
    return replace(Recognizer.load(bundle), folds=trained.models)


def evaluate(
    model: Recognizer,
    data: Dataset,
    *,
    conditions: str | Iterable[str] = (),
    emotions: str | Iterable[str] | None = None,
    by: str | Iterable[str] = (),
    cache: StrPath | None = None,
) -> Result:
    """Score a model on labelled clips. It may answer with any of its emotions, as in `predict`.

    No clip is scored by a model known to have trained on its speaker. For a model from `fit`, such
    clips go to the fold that held the speaker out, and near copies of training clips are found too.
    A loaded bundle knows only its training speakers' names and its exact clips, and leaves those
    out. The result's `notes` say which clips were scored, and by which model.

    Args:
        model: From `fit` or from `load`.
        data: Its clips of emotions that the model lacks are left out. For a regressor, it needs the
            column of the model's target, on the same scale.
        conditions: Also score under these: `telephone`, `noise`, `room`, `quiet` or `padded`.
        emotions: Score only the clips of these.
        by: Also score for each value of these columns, in `metrics["by"]`.
        cache: As in `embed`.

    Returns:
        A result, as from `cross_validate`. Its `metrics["conditions"]` has each condition's.

    >>> data = Dataset.read("labels.csv")
    >>> model = fit(data.where(gender="male"), "compare-svm")
    >>> evaluate(model, data.where(gender="female")).notes
    ["Tested: 16 clips by new speakers, scored by the bundle's model."]
    """
    if not isinstance(model, Recognizer):
        raise UserError("Give the model first, from `affetto.fit` or `affetto.load`.")
    given = {"conditions": _listed(conditions), "emotions": _listed(emotions), "by": _listed(by)}
    names = {"experiment": model.bundle.name, "clips": _checked(data).name}
    settings = parse(Evaluation, names | given, "evaluate")
    notes: list[str] = []
    if model.folds and model.classifier is model.bundle.classifier:  # neither adapted nor held
        provenance = model.folds.provenance
        found, table = evaluate_models(model.folds, data, settings, cache_folder(cache))
    else:
        provenance, found, table, notes = _evaluate_bundle(model, data, settings)
    notes = [*accounting(found), *notes]
    if not found["clips"]:
        raise UserError(" ".join([*notes, "For a score on its own corpus, use `cross_validate`."]))
    if found["left_out"] or found["scored"].keys() != {"new"} or notes[1:]:
        log.warning(" ".join(notes))
    if generated := [origin for origin in data.origins if origin.demo and not provenance.demo]:
        provenance = provenance.model_copy(update={"origins": provenance.origins + generated})
    others = {name: x for name, x in found["conditions"].items() if name != "clean"}
    metrics = found["conditions"]["clean"] | ({"conditions": others} if others else {})
    return Result(provenance, metrics, table, pd.DataFrame(columns=CURVE_COLUMNS), [], notes)


def train(
    data: Dataset,
    recipe: Recipe,
    cache: Path,
    split: Split | None = None,
    compute: Compute = Compute(),  # noqa: B008
) -> Trained:
    """The stages split, augment, features and train, in one process."""
    settings = recipe.split.model_copy(update={"clips": data.name})
    split = split or make_split(data.frame, settings, {})
    split.task.check(recipe.experiment.model, recipe.name)
    features = replace(recipe, features=recipe.features.on(compute.accelerator)).extract(
        data, cache
    )
    with TemporaryDirectory(dir=temporary_folder()) as scratch:
        experiment = CrossValidation(recipe.name, recipe.experiment, features, split)
        return experiment.run(Path(scratch), compute)


def save_bundle(trained: Trained, folder: Path, cache: Path) -> None:
    """The bundle and its model card or, where the experiment has none, a line that says why."""
    provenance, models = trained.result.provenance, trained.models
    folder.mkdir(parents=True, exist_ok=True)
    if FINAL not in models.classifiers:
        write_text(folder / "README.md", f"{why_no_bundle(provenance)}\n")
        return
    TrainingRecord.of(provenance, models.training_set).write(folder)
    about = {
        "name": provenance.experiment,
        "classes": provenance.classes,
        "caveats": provenance.caveats,
        "features": trained.bundle_features,
    } | ({"target": target} if (target := provenance.task.target) else {})
    write_bundle(folder, models.classifiers[FINAL], about, cache)
    write_text(folder / "README.md", model_card(provenance, trained.result.metrics))


def why_no_bundle(provenance: Provenance) -> str:
    why = "its protocol is leaky" if provenance.leaky else "it has `bundle: false`"
    return f"This experiment saves no model, because {why}."


def _checked(data: Dataset) -> Dataset:
    if not isinstance(data, Dataset):
        raise UserError(
            f"The clips must be a Dataset, not {type(data).__name__}. "
            "Make one with `affetto.Dataset.read`, from a path or a DataFrame."
        )
    return data


def _listed(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(names)


def _as_dataset(clips: Dataset | pd.DataFrame | Iterable[StrPath], cache: Path) -> Dataset:
    if isinstance(clips, Dataset):
        return clips
    if isinstance(clips, str | PathLike):
        raise UserError("Give the files as a list, even if there is one, or give a Dataset.")
    if isinstance(clips, pd.DataFrame) and set(COLUMNS) <= set(clips) and len(clips):
        return Dataset(clips, [])
    if isinstance(clips, list) and clips and isinstance(clips[0], list | tuple):
        clips = pd.DataFrame(clips)
    if isinstance(clips, pd.DataFrame | np.ndarray) and clips.ndim == 2:
        if (width := clips.shape[1]) != 1 and len(clips):
            raise UserError(
                "Give one column of file paths, or rows of a dataset's `frame` with all of its "
                f"columns. This has {width}."
            )
        clips = np.asarray(clips).ravel()
    files = list(clips)
    for number, file in enumerate(files):
        if not isinstance(file, str | PathLike):
            raise UserError(
                f"Item {number} of the clips is {type(file).__name__}, not the path of a file. "
                "Drop empty cells, and write arrays of samples to files."
            )
    return Dataset(probe_files(files, cache), [])


def _evaluate_bundle(
    model: Recognizer, data: Dataset, settings: Evaluation
) -> tuple[Provenance, dict[str, Any], pd.DataFrame, list[str]]:
    bundle, clips = model.bundle, data.frame[is_original(data.frame)]
    record = TrainingRecord.read(bundle.folder) or TrainingRecord.unknown(
        bundle.name, bundle.classes
    )
    wanted = in_task(clips, record.provenance, settings.emotions)
    wanted = wanted.join(record.assign(clips, data.origins))
    evaluator = Evaluator(data, wanted, {FINAL: model.classifier}, record.provenance)
    found, table = evaluator.run(settings, lambda rows, name: _features(bundle, data, rows, name))
    return record.provenance, found, table, [record.caution]


def _features(
    bundle: Bundle, data: Dataset, rows: Manifest, condition: str | None
) -> Mapping[str, np.ndarray]:
    """By the bundle's own encoder, as a prediction would have them."""
    alter = CONDITIONS[condition] if condition else lambda sound: sound
    rows = in_reading_order(rows)
    arrays = thread_map(
        lambda clip: bundle.features([alter(decode_clip(clip))])[0], data.pending_clips(rows)
    )
    return dict(zip(rows.index, arrays, strict=True))
