"""CPU time of the importers and of the Python interface, on a corpus and on one 4 times as large.

Run as `python benchmarks/interface.py [CLIPS]`, by default with 500 and 2,000 generated clips. The
cache is warm, so this times what affetto adds to decoding and encoding. A ratio well over 4 shows
work that grows faster than the corpus.
"""

import json
import logging
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from praatio import textgrid
from pympi import Eaf
from scale import RATE_HZ, SAMPLES, generate
from timing import emptied, publish

import affetto

FEATURES = {"kind": "mfcc", "frames": 8}


def layouts(root: Path, count: int) -> Iterator[tuple[str, Path]]:
    """The same clips for each importer. Where it takes times, they are parts of one recording."""

    def folder(name: str) -> Path:
        (root / name).mkdir(parents=True, exist_ok=True)
        return root / name

    clips = generate(folder("table"), count)
    files = [root / "table" / name for name in clips["file"]]
    clips.to_csv(root / "table/clips.csv", index=False)
    yield "CSV", root / "table/clips.csv"
    clips.to_excel(root / "table/clips.xlsx", index=False)
    yield "Workbook", root / "table/clips.xlsx"
    tasks = [
        {
            "data": {"audio": f"/data/local-files/?d=calls/{name}", "speaker": speaker},
            "annotations": [
                {"completed_by": rater, "result": [answer | {"value": {"choices": [emotion]}}]}
                for rater in range(3)
                for answer in [{"from_name": "emotion", "type": "choices"}]
            ],
        }
        for name, emotion, speaker in clips.to_numpy()
    ]
    (root / "table/export.json").write_text(json.dumps(tasks))
    yield "Label Studio, three raters", root / "table/export.json"
    audio = [{"bytes": file.read_bytes(), "path": file.name} for file in files]
    clips.drop(columns="file").assign(audio=audio).to_parquet(folder("parquet") / "train.parquet")
    yield "Parquet", root / "parquet"
    for file, emotion in zip(files, clips["emotion"], strict=True):
        os.link(file, folder(f"folders/{emotion}") / file.name)
    yield "Folders", root / "folders"
    clips.assign(file=files).to_csv(folder("audformat") / "db.labels.csv", index=False)
    (root / "audformat/db.yaml").write_text("tables: {labels: {columns: {emotion: , speaker: }}}")
    yield "audformat", root / "audformat"

    samples = np.concatenate([soundfile.read(file, dtype="int16")[0] for file in files])
    for name in ("kaldi", "praat", "elan"):
        soundfile.write(folder(name) / "talk.wav", samples, RATE_HZ)
    times = np.arange(count + 1) * SAMPLES / RATE_HZ
    spans = clips.assign(start=times[:-1], end=times[1:], recording="talk")
    (root / "kaldi/wav.scp").write_text("talk talk.wav\n")
    lists = {"segments": ["recording", "start", "end"], "utt2emo": "emotion", "utt2spk": "speaker"}
    for name, columns in lists.items():
        spans[columns].to_csv(root / "kaldi" / name, sep=" ", header=False)
    yield "Kaldi", root / "kaldi"
    grid, document = textgrid.Textgrid(), Eaf()
    document.add_linked_file("talk.wav", "talk.wav")
    for name in ("emotion", "speaker"):
        intervals = spans[["start", "end", name]].to_numpy().tolist()
        grid.addTier(textgrid.IntervalTier(name, intervals))
        document.add_tier(name)
        for start, end, text in intervals:
            document.add_annotation(name, round(1000 * start), round(1000 * end), text)
    grid.save(str(root / "praat/talk.TextGrid"), "long_textgrid", True)
    yield "Praat", root / "praat"
    document.to_file(str(root / "elan/talk.eaf"))
    yield "ELAN", root / "elan"


def works(count: int) -> Iterator[tuple[str, Callable[[], object]]]:
    root = emptied("interface")
    os.environ["AFFETTO_CACHE"] = str(root / "cache")
    for name, path in layouts(root, count):
        yield f"`Dataset.read`: {name}", partial(affetto.Dataset.read, path)
    data = affetto.Dataset.read(root / "table/clips.csv")
    probe = {"features": FEATURES, "model": {"kind": "probe"}}
    yield "`embed`", partial(affetto.embed, data, "compare-svm", **FEATURES)
    yield "`cross_validate`", partial(affetto.cross_validate, data, "compare-svm", **probe)
    yield "`fit`", partial(affetto.fit, data, "compare-svm", **probe)
    half = affetto.fit(
        data.where(speaker=list(data.frame["speaker"].unique()[::2])), "compare-svm", **probe
    )
    yield "`evaluate`", partial(affetto.evaluate, half, data)


def warm_seconds(work: Callable[[], object]) -> float:
    work()
    start = time.process_time()
    work()
    return time.process_time() - start


if __name__ == "__main__":
    logging.disable()
    count = int(sys.argv[1]) if sys.argv[1:] else 2_000
    small, large = (
        {name: warm_seconds(work) for name, work in works(size)} for size in (count // 4, count)
    )
    rows = [[k, f"{s:.2f} s", f"{large[k]:.2f} s", f"{large[k] / s:.1f}"] for k, s in small.items()]
    publish("interface", ["Work", f"{count // 4:,} clips", f"{count:,} clips", "Ratio"], rows)
