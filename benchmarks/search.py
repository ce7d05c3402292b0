"""A search over 50 settings of `whisper-base`, on a corpus's own labels and on shuffled ones.

python benchmarks/search.py PATH_TO_RAVDESS
"""

import argparse
import time
from dataclasses import replace
from statistics import fmean

import numpy as np

import affetto

SEARCH = {
    "features": {"layers": [[2, 2], [3, 3], [4, 4], [2, 3], [2, 4]]},
    "model": {"ridge": [0.1 * 2**n for n in range(-2, 8)]},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--shuffled", action="store_true", help="shuffle the labels")
    arguments = parser.parse_args()
    data = affetto.Dataset.read(arguments.corpus)
    if arguments.shuffled:
        labels = np.random.default_rng(0).permutation(data.frame["emotion"])
        data = replace(data, frame=data.frame.assign(emotion=labels))
    affetto.embed(data, "whisper-base")  # so that no encoding is timed
    for title, changes in {"No search": {}, "50 settings": SEARCH}.items():
        start = time.process_time()
        result = affetto.cross_validate(data, "whisper-base", **changes)
        print(f"{title}, {time.process_time() - start:.1f} CPU seconds. {result}")
    chosen = result.metrics["search"]["chosen"].values()
    print(f"Mean of the best inner scores: {fmean(x['inner_score'] for x in chosen):.1%}")
    print(*(x["settings"] for x in chosen), sep="\n")


if __name__ == "__main__":
    main()
