"""What `make general` does not measure itself: a few labels, and the meetings.

    python benchmarks/general.py workspaces/general [--meetings FOLDER]

It also prints the workspace's own scores, in the form in which docs/general.md gives them.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import affetto
from affetto.data.manifest import is_original
from affetto.distribution import BUILT_IN
from affetto.evaluation.cross_corpus import FoldModels, TrainingSet
from affetto.features.store import FeatureSet
from affetto.files import read_json
from affetto.models.base import Examples, Job
from affetto.pipeline.examples import TEST_CORPORA
from affetto.pipeline.workspace import Workspace
from affetto.recipes import preset_recipe

FIVE = ["ravdess", "crema-d", "nemo", "emodb", "banglaser"]
SHOTS, DRAWS = 5, 16
FROM_NOTHING = {"model": {"kind": "probe", "ridge": 0.8}}


def show(title: str, rows: dict[str, dict[str, float]], mean_of: list[str]) -> None:
    table = 100 * pd.DataFrame(rows).T
    table["mean"] = table[[name for name in mean_of if name in table]].mean(axis=1)
    print(f"\n{title}\n{table.round(1).to_string()}")


def scores(workspace: Workspace, name: str) -> None:
    def by_corpus(metrics: dict) -> dict[str, float]:
        return {corpus: own["uar"] for corpus, own in metrics["by"]["corpus"].items()}

    adapted, channels = (
        read_json(workspace.evaluation(f"{name}-{kind}")) for kind in ("adapted", "channels")
    )
    rows = {"as it is": read_json(workspace.metrics(name)), **adapted["adaptation"]}
    show(f"{name}, each corpus left out", {key: by_corpus(x) for key, x in rows.items()}, FIVE)
    rows = channels["conditions"]
    show(f"{name}, through channels", {key: by_corpus(x) for key, x in rows.items()}, FIVE)
    paths = {corpus: workspace.evaluation(f"{name}-on-{corpus}") for corpus in TEST_CORPORA}
    tested = {key: read_json(x)["conditions"]["clean"] for key, x in paths.items() if x.exists()}
    measures = ("uar", "uar_low", "uar_high", "accuracy", "confidence", "coverage", "set_size")
    rows = {m: {key: x[m] for key, x in tested.items()} for m in (*measures, "unfamiliar")}
    show(f"{name}, on the test corpora", rows, list(TEST_CORPORA[:4]))


def few_labels(workspace: Workspace) -> None:
    """Five clips an emotion from half of a corpus's speakers, tested on the other half.

    The start is the pooled model that left that corpus out.
    """
    fits = workspace.fits("general")
    models = FoldModels.load(fits, training := TrainingSet.read(fits / "clips"), workspace.corpora)
    features = FeatureSet.load(workspace.features("general"), workspace.corpora)
    clips = features.data.frame[is_original(features.data.frame)]
    transfer = preset_recipe("from-general").experiment.model
    ways = {
        "from nothing": preset_recipe("from-general", changes=FROM_NOTHING).experiment.model,
        "the pooled model": transfer.model_copy(update={"learn": False}),
        "from-general": transfer,
    }
    found: dict[str, dict[str, float]] = {way: {} for way in ways}
    for corpus in FIVE:
        rows = clips[clips["corpus"] == corpus].reset_index(drop=True)
        start = models.classifiers[training.tested[training.clips["corpus"] == corpus].iloc[0]]
        labels, names = pd.factorize(rows["emotion"])
        inputs = [features.arrays[audio].astype(np.float32) for audio in rows["audio"]]
        examples = Examples(inputs, labels, rows["speaker"].to_numpy(), len(names), names=(*names,))
        rng, uars = np.random.default_rng(0), {way: [] for way in ways}
        for _ in range(DRAWS):
            speakers = rng.permutation(rows["speaker"].unique())
            known = rows["speaker"].isin(speakers[: len(speakers) // 2])
            few = rows[known].sample(frac=1, random_state=rng).groupby("emotion").head(SHOTS)
            job, test = Job(examples[rows.index.isin(few.index)], 0), examples[~known.to_numpy()]
            for way, model in ways.items():
                (fit,) = (
                    model.fit_together([job])
                    if model.kind == "probe"
                    else model.fit_from(start.weights, models.provenance.classes, [job])
                )
                right = model.logits(fit.weights, test.inputs).argmax(axis=1) == test.labels
                uars[way].append(pd.Series(right).groupby(test.labels).mean().mean())
        for way in ways:
            found[way][corpus] = float(np.mean(uars[way]))
    show(f"With {SHOTS} labelled clips an emotion", found, FIVE)


def meetings(workspace: Workspace, folder: Path) -> None:
    for name in BUILT_IN:
        model = affetto.load(workspace.bundle(name))
        answers = model.predict_many(sorted(folder.glob("*.flac")), timeline=True)
        segments = pd.DataFrame(vars(x) for answer in answers for x in answer.segments or [])
        print(
            f"\n{name}, on {len(segments)} utterances of meetings:",
            segments["emotion"].value_counts().to_dict(),
            f"and {segments['unfamiliar'].sum()} unfamiliar",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--meetings", type=Path, help="A folder of FLAC files of ordinary talk.")
    given = parser.parse_args()
    workspace = Workspace(given.workspace.absolute())
    for name in BUILT_IN:
        scores(workspace, name)
    few_labels(workspace)
    if given.meetings:
        meetings(workspace, given.meetings)
