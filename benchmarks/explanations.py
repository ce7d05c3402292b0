"""Whether removing the stretch that an explanation names does more than removing a random one.

Run as `python benchmarks/explanations.py FOLDER --model BUNDLE`, on clips that the model has not
trained on. An explanation cuts stretches out. Here they stay in place, silenced or covered with
noise, and the whole file goes through `predict`. The random stretch is as long as the named one,
and lies anywhere in the speech.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon

import affetto
from affetto.audio import Sound, read_sound
from affetto.audio.files import sounds_in
from affetto.errors import UserError
from affetto.exploration.explanation import explain

REMOVALS = {"silence": 0, "noise": 1}  # the noise's level, as a share of the stretch's own


def removed(sound: Sound, start: float, seconds: float, noise: float) -> Sound:
    samples = sound.samples.copy()
    part = samples[round(start * sound.rate) : round((start + seconds) * sound.rate)]
    part[:] = np.random.default_rng(0).normal(0, noise * part.std(), len(part))
    return Sound(samples, sound.rate)


def trials(model, file: Path, draws: int, rng: np.random.Generator):
    found = explain(model, sound := read_sound(file))
    named, stretches = found.stretches.iloc[0], found.stretches
    seconds = named["end"] - named["start"]
    others = rng.uniform(stretches["start"].min(), stretches["end"].max() - seconds, draws)
    for removal, noise in REMOVALS.items():
        for which, start in [("named", named["start"]), *(("random", x) for x in others)]:
            answer = model.predict(removed(sound, start, seconds, noise))
            fall = found.probability - answer.probabilities.get(found.emotion, 0)
            yield removal, which, file, 100 * fall, answer.emotion != found.emotion


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--clips", type=int, default=40)
    parser.add_argument("--draws", type=int, default=3, help="random stretches for each clip")
    arguments = parser.parse_args()
    model, rng, rows = affetto.load(arguments.model), np.random.default_rng(0), []
    for file in rng.permutation(sorted(sounds_in(arguments.folder)))[: arguments.clips]:
        try:
            rows += trials(model, file, arguments.draws, rng)
        except UserError as error:
            print(f"{file.name} is left out. {error}")
    table = pd.DataFrame(rows, columns=["removal", "which", "file", "fall", "changed"])
    for removal, own in table.groupby("removal"):
        falls = own.pivot_table("fall", "file", "which")
        changed, gaps = own.groupby("which")["changed"].mean(), falls["named"] - falls["random"]
        print(
            f"{removal}: the answer's probability falls by {falls['named'].mean():.1f} points "
            f"without the named stretch, and by {falls['random'].mean():.1f} without a random one. "
            f"The answer changes in {changed['named']:.0%} against {changed['random']:.0%}. "
            f"The named one does more in {(gaps > 0).sum()} of {len(gaps)} clips "
            f"(Wilcoxon, p = {wilcoxon(gaps).pvalue:.1g})."
        )
