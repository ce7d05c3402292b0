"""How long the pipeline makes its user wait.

Run as `python benchmarks/pipeline.py RAVDESS_FOLDER [usual] [scale] [encoder]`.
"""

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import torch
from timing import BENCH, Timed, emptied, fresh_workspace, publish, timed

from affetto.audio import read_sound
from affetto.augment.effects import faster, noise, slower
from affetto.commands.presets import USUAL, write_presets
from affetto.features.conditioning import condition
from affetto.features.encoder import RATE
from affetto.features.extraction import BATCH_CLIPS
from affetto.features.whisper import Whisper, spectrogram
from affetto.features.whisper_torch import encode, load
from affetto.hardware import fast_precision
from affetto.parallel import spread
from affetto.stages.params import edit_params

Rows = Iterator[list[str]]


def spent(run: Timed) -> str:
    return f"{run.seconds:.1f} s, {run.gigabytes:.1f} GB of memory"


def usual(ravdess: Path) -> Rows:
    workspace = fresh_workspace("usual", *USUAL)
    root = workspace.root
    cold = timed(root, "affetto", "run", "--promote", "whisper", RAVDESS=str(ravdess))
    disk = int(subprocess.check_output(["du", "-sk", root]).split()[0]) * 1024 / 1e9
    yield ["The usual three, from cold caches", f"{spent(cold)}, {disk:.1f} GB of disk"]
    yield ["`dvc repro` with nothing to do", spent(timed(root, "dvc", "repro"))]
    for name, setting, value in [("whisper", "learning_rate", 0.05), ("compare-svm", "c", 0.003)]:
        with edit_params(workspace) as params:
            params["experiments"][name]["model"][setting] = value
        yield [f"A changed `{setting}` of `{name}`", spent(timed(root, "dvc", "repro"))]
    yield ["The demo", spent(timed(BENCH, "affetto", "demo", emptied("demo")))]


def scale(ravdess: Path) -> Rows:
    """Each clip again at other speeds and in other noise, under speakers of its own."""
    folder, random, rows = emptied("clips"), np.random.default_rng(0), []
    for path in sorted(ravdess.rglob("03-*.*")):
        samples = read_sound(path).at(RATE).samples
        for copy in range(10):
            changed = noise((slower, faster)[copy % 2](samples, RATE, random), RATE, random)
            name, codes = f"{copy}-{path.stem}.wav", path.stem.split("-")
            soundfile.write(folder / name, changed.clip(-1, 1), RATE)
            rows.append([name, f"emotion{codes[2]}", codes[6], copy])
    table = pd.DataFrame(rows, columns=["file", "emotion", "speaker", "copy"])
    for copies in (1, 10):
        workspace = fresh_workspace("scale")
        table[table["copy"] < copies].to_csv(folder / "clips.csv", index=False)
        added = timed(workspace.root, "affetto", "add", "many", folder / "clips.csv")
        write_presets(workspace, ["whisper-base"], "many")
        count = f"{len(table) // 10 * copies:,} clips"
        yield [f"`affetto add`, {count}", spent(added)]
        yield [f"`whisper-base`, {count}", spent(timed(workspace.root, "dvc", "repro"))]


def encoder(ravdess: Path) -> Rows:
    """The default encoder's matrix products, against the rate of large square ones."""
    whisper, paths = Whisper(kind="whisper"), sorted(ravdess.rglob("03-*.*"))[: 12 * BATCH_CLIPS]
    waves = [condition(read_sound(path), RATE, trim=True, level=True) for path in paths]
    powers = [spectrogram(wave) for wave in waves]
    for float32, dtype in [("", fast_precision(torch.device("cpu"))), ("1", torch.float32)]:
        os.environ["AFFETTO_FLOAT32"] = float32
        model = load(whisper.encoder, whisper.layers, "cpu", dtype)
        encode(whisper.encoder, whisper.layers, powers[:BATCH_CLIPS])
        start = time.perf_counter()
        batches = [powers[n : n + BATCH_CLIPS] for n in range(0, len(powers), BATCH_CLIPS)]
        list(spread(partial(encode, whisper.encoder, whisper.layers), batches))
        seconds = time.perf_counter() - start
        weights = sum(p.numel() for p in model.parameters() if p.dim() == 2)
        rate = 2 * weights * sum((len(power) + 1) // 2 for power in powers) / seconds / 1e9
        torch.set_num_threads(os.cpu_count())
        square = torch.randn(2048, 2048).to(dtype)
        best = (
            2
            * 2048**3
            / min(timeit.repeat(partial(torch.mm, square, square), number=1, repeat=20))
            / 1e9
        )
        yield [f"The encoder in {dtype}", f"{rate:.0f} GFLOP/s, {rate / best:.0%} of {best:.0f}"]
    del os.environ["AFFETTO_FLOAT32"]


if __name__ == "__main__":
    for part in (usual, scale, encoder):
        if part.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            BENCH.mkdir(parents=True, exist_ok=True)
            publish(part.__name__, ["Work", "Measured"], list(part(Path(sys.argv[1]).resolve())))
