"""How often the files of each folder get "no speech".

Run as `python benchmarks/speech_detection.py FOLDER...`, on corpora and on folders of other sound.
"""

import argparse
from pathlib import Path

import numpy as np

from affetto.audio import BadSound
from affetto.audio.files import sounds_in
from affetto.inference.recording import Recording


def measure(folder: Path, most: int, names: bool) -> None:
    files = sounds_in(folder)
    has_speech, unreadable = {}, 0
    for index in sorted(np.random.default_rng(0).permutation(len(files))[:most]):
        try:
            has_speech[files[index]] = any(True for _ in Recording(files[index], None).utterances)
        except BadSound:
            unreadable += 1
    count, rejected = len(has_speech), sum(not found for found in has_speech.values())
    share = f" ({rejected / count:.1%})" if count else ""
    print(f"{folder}: no speech in {rejected} of {count}{share}; {unreadable} more are unreadable")
    for file, found in has_speech.items():
        if names and found == (2 * rejected > count):
            print(f"  {'speech' if found else 'no speech'}: {file.relative_to(folder)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--most", type=int, default=1500, help="files to draw from each folder")
    parser.add_argument("--names", action="store_true", help="list the files in the minority")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        measure(folder, arguments.most, arguments.names)
