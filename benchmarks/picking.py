"""Whether `affetto pick` beats a random pick, for a model that is then trained on the picked clips.

    python benchmarks/picking.py CORPORA workspaces/general

CORPORA has a folder for each corpus, and the workspace is that of `make general`. Set AFFETTO_CACHE
to its `.affetto/cache`, or the clips are encoded again. The model that picks has never met the
corpus. A draw picks among the clips of half of the speakers, trains `kind: transfer` on their true
labels, and takes the UAR on the other half. Strategies share their draws, so gains are paired.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import LANGUAGES, TUNING, embeddings, left_out, read

from affetto.exploration.picking import by_answer, sketch, typical
from affetto.models.base import Examples, Job
from affetto.models.transfer import Transfer

MOST_CLIPS = {"crema-d": 3600, "nemo": 1500}  # as `general` has them
LARGEST_POOL = 600
NEUTRAL_SHARE = 0.6
BUDGETS = (25, 50, 100)


def picks(points: np.ndarray, odds: np.ndarray, count: int, seed: int) -> dict[str, np.ndarray]:
    doubt = 1 - np.ptp(np.sort(odds)[:, -2:], axis=1)  # one less the margin of the likeliest class
    return {
        "random": np.random.default_rng(seed).choice(len(points), count, replace=False),
        "uncertain": np.argsort(-doubt)[:count],
        "diverse": typical(points, count, seed),
        "both": typical(points, count, seed, doubt + 1e-6),
        "pick": by_answer(points, odds.argmax(axis=1), count, seed),
    }


def draws(corpora: Path, workspace: Path, name: str, seeds: int) -> Iterator[dict]:
    start, provenance = left_out(workspace, name)
    data = read(corpora, name)
    rows = embeddings(data, provenance.features, MOST_CLIPS.get(name, len(data)))
    frame = data.frame[: len(rows)]
    labels, names = pd.factorize(frame["emotion"])
    speakers, neutral = frame["speaker"].to_numpy(), (frame["emotion"] == "neutral").to_numpy()
    start = replace(start, allowed=np.isin(provenance.classes, names))
    odds = start.probabilities(start.outputs(rows[:, None]))
    model = Transfer(kind="transfer")
    standard = (rows - start.weights["mean"]) / start.weights["deviation"]
    untrained = odds[:, [provenance.classes.index(x) for x in names]]

    def uar(scores: np.ndarray, tested: np.ndarray) -> float:
        right = pd.Series(scores.argmax(axis=1) == labels[tested])
        return 100 * right.groupby(labels[tested]).mean().mean()

    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        voices = rng.permutation(np.unique(speakers))
        tested = np.isin(speakers, voices[: len(voices) // 2])
        test_rows, order = standard[tested], rng.permutation(np.flatnonzero(~tested))
        calm, others = order[neutral[order]], order[~neutral[order]]
        others = others[: round(len(calm) * (1 / NEUTRAL_SHARE - 1))]
        for mix, pool in {"even": order[:LARGEST_POOL], "neutral": np.r_[calm, others]}.items():
            points = sketch(rows[pool], seed)
            for count in (count for count in BUDGETS if 2 * count <= len(pool)):
                scores = {"untrained": uar(untrained[tested], tested)}
                for strategy, chosen in picks(points, odds[pool], count, seed).items():
                    own = pool[chosen]
                    train = Examples(
                        rows[own, None], labels[own], speakers[own], len(names), names=tuple(names)
                    )
                    (fit,) = model.fit_from(start.weights, provenance.classes, [Job(train, seed)])
                    logits = test_rows @ fit.weights["weight"].T + fit.weights["bias"]
                    scores[strategy] = uar(logits, tested)
                yield {"corpus": name, "pool": mix, "labels": count, "seed": seed} | scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--only", nargs="+", default=list(LANGUAGES))
    parser.add_argument("--seeds", type=int, default=2)
    given = parser.parse_args()
    found = (draws(given.corpora, given.workspace, name, given.seeds) for name in given.only)
    table = pd.DataFrame([row for own in found for row in own])
    table["use"] = np.where(table["corpus"].isin(TUNING), "tuning", "check")
    table = table.set_index(["use", "corpus", "pool", "labels", "seed"])
    gains = table.drop(columns=["untrained", "random"]).sub(table["random"], axis=0)
    print("UAR in percent, untrained and after a random pick, and each strategy's gain over that:")
    for keys in (["use", "corpus", "pool", "labels"], ["use", "pool", "labels"]):
        means = table[["untrained", "random"]].join(gains).groupby(keys).mean()
        print(means.round(1).to_string(), end="\n\n")
    print("Mean gains, with the standard error over seeds. Seeds share the corpora's speakers.")
    by_seed = gains.groupby(["use", "pool", "seed"]).mean().groupby(["use", "pool"])
    print(by_seed.agg(["mean", "sem"]).round(1).to_string())


if __name__ == "__main__":
    main()
