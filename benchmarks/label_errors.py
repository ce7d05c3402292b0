"""How many labels that were changed at random are among those listed as most doubtful.

Run as `python benchmarks/label_errors.py CORPUS [--cache .affetto/cache]`. The model is trained on
the changed labels, and never sees the true ones.
"""

import argparse
from dataclasses import replace

import numpy as np

import affetto
from affetto.exploration.corrections import doubtful

CHANGED, LISTED = 0.05, 0.1


def found(data: affetto.Dataset, preset: str, cache: str | None, seed: int) -> tuple[int, int]:
    rng, frame = np.random.default_rng(seed), data.frame.copy()
    classes = sorted(set(frame["emotion"]))
    rows = rng.choice(frame.index, round(CHANGED * len(frame)), replace=False)
    for row in rows:
        frame.loc[row, "emotion"] = rng.choice([c for c in classes if c != frame["emotion"][row]])
    result = affetto.cross_validate(replace(data, frame=frame), preset, cache=cache)
    listed = doubtful(result)["clip"].head(round(LISTED * len(frame)))
    return int(listed.isin(frame["clip"][rows]).sum()), len(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--preset", default="whisper")
    parser.add_argument("--cache")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    data = affetto.Dataset.read(arguments.corpus, cache=arguments.cache)
    for seed in range(arguments.seeds):
        hits, changed = found(data, arguments.preset, arguments.cache, seed)
        print(f"Seed {seed}: {hits} of {changed} changed labels ({hits / changed:.1%})", flush=True)
