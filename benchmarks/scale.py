"""Time and peak memory on a large corpus, and on a tenth of it.

Run as `python benchmarks/scale.py [CLIPS]`, by default with 150,000 clips, which need about 20 GB
of disk. The clips are short and generated. No encoder hears them: generated embeddings of the
default's width are put into the clip cache, under a tiny encoder with random weights. The
experiment has the default's 31 fits. So this gives times, and no score.
"""

import shutil
import sys
import wave
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from timing import BENCH, Timed, emptied, fresh_workspace, publish, timed

from affetto.data.manifest import read_manifest
from affetto.files import digest
from affetto.parallel import thread_map
from affetto.pipeline.params import edit_params, read_params
from affetto.pipeline.presets import write_presets
from affetto.pipeline.workspace import Workspace
from affetto.shards import SHARD_CLIPS, SUFFIX, cached

RATE_HZ, SAMPLES = 8_000, 2_000  # a clip fits one block of the disk
WIDTH, MODEL_WIDTH = 19_200, 64
EMOTIONS = ["neutral", "calm", "happiness", "sadness", "anger", "fear", "disgust", "surprise"]
SPEAKER_CLIPS = 100

ENCODER = f"""
import sys, torch, transformers
torch.manual_seed(0)
config = transformers.WhisperConfig(
    d_model={MODEL_WIDTH}, encoder_ffn_dim={WIDTH - MODEL_WIDTH}, encoder_layers=1,
    encoder_attention_heads=1, decoder_layers=0, init_std=0.1,
)
transformers.WhisperModel(config).save_pretrained(sys.argv[1])
"""


def traits(count: int, width: int) -> np.ndarray:
    """For each clip, a little of its emotion's, with its speaker's and its own."""
    rng, numbers = np.random.default_rng(0), np.arange(count)
    emotions = rng.normal(size=(len(EMOTIONS), width))[numbers % len(EMOTIONS)]
    voices = rng.normal(size=(count // SPEAKER_CLIPS + 1, width))[numbers // SPEAKER_CLIPS]
    return (0.3 * emotions + voices + rng.normal(size=(count, width))).astype(np.float32)


def generate(folder: Path, count: int) -> pd.DataFrame:
    """Noise, coloured by its traits."""
    rng, rows, places = np.random.default_rng(1), [], np.linspace(0, 15, SAMPLES // 2 + 1)
    for number, bands in enumerate(0.3 * traits(count, 16)):
        gain = np.exp(np.interp(places, range(16), bands))
        samples = np.fft.irfft(rng.normal(size=SAMPLES + 2).view(complex) * gain)
        # libsndfile would wait for the disk after each file.
        with wave.open(str(folder / f"{number}.wav"), "wb") as file:
            file.setparams((1, 2, RATE_HZ, SAMPLES, "NONE", ""))
            file.writeframes((2**14 * samples / np.abs(samples).max()).astype(np.int16))
        emotion = EMOTIONS[number % len(EMOTIONS)]
        rows.append([f"{number}.wav", emotion, f"speaker{number // SPEAKER_CLIPS}"])
    return pd.DataFrame(rows, columns=["file", "emotion", "speaker"])


def cache_embeddings(workspace: Workspace, name: str) -> set[str]:
    """A random layer's activations for the clips' traits. Gives the names of their shards."""
    clips, features = read_params(workspace).features[name]
    manifest = read_manifest(workspace.clips(clips))
    own = traits(len(manifest), MODEL_WIDTH)[manifest["clip"].str.removesuffix(".wav").astype(int)]
    layer = np.random.default_rng(2).standard_normal((MODEL_WIDTH, WIDTH), np.float32)

    def embed(start: int) -> np.ndarray:
        return np.maximum(own[start : start + SHARD_CLIPS] @ layer, 0).astype(np.float16)[:, None]

    def compute(_: list[str]) -> Iterator[np.ndarray]:
        return (row for rows in thread_map(embed, range(0, len(own), SHARD_CLIPS)) for row in rows)

    recipe = digest(features.identity(), None)
    shards = cached(workspace.cache, recipe, list(manifest["audio"]), compute)
    return {path.name for path in shards.contents}


def measure(table: Path, encoder: Path) -> Iterator[tuple[str, Timed]]:
    workspace = fresh_workspace("scale")
    root, name = workspace.root, "whisper-base-many"
    yield "`affetto add`", timed(root, "affetto", "add", "many", table)
    write_presets(workspace, ["whisper-base"], "many")
    with edit_params(workspace) as params:
        params["splits"]["many"]["folds"] = 6
        params["features"][name].update(encoder=str(encoder), layers=[1, 1])
        params["experiments"][name]["inner_folds"] = 4
    yield "Manifest and split", timed(root, "dvc", "repro", "split")
    shards = cache_embeddings(workspace, name)
    yield "Features, from the cache", timed(root, "dvc", "repro", "features")
    assert shards == {path.name for path in workspace.features(name).glob(f"*{SUFFIX}")}
    yield "`affetto run`: training and the report", (run := timed(root, "affetto", "run"))
    for stage, seconds in run.stages.items():
        yield f"Of that, {stage.partition('@')[0]}", Timed(seconds, run.gigabytes, [])
    yield "`affetto run` with nothing to do", timed(root, "affetto", "run")
    shutil.rmtree(root)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 150_000
    folder, encoder = emptied("clips"), emptied("encoder")
    timed(BENCH, sys.executable, "-c", ENCODER, encoder)
    clips, small, large = generate(folder, count), {}, {}
    for size, found in ((count // 10, small), (count, large)):
        clips.head(size).to_csv(folder / "clips.csv", index=False)
        for work, run in measure(folder / "clips.csv", encoder):
            print(f"{size:,} clips, {work}: {run}", flush=True)
            found[work] = run
    shutil.rmtree(folder)
    rows = [[k, small[k], large[k], f"{large[k].seconds / small[k].seconds:.1f}"] for k in small]
    publish("scale", ["Work", f"{count // 10:,} clips", f"{count:,} clips", "Ratio"], rows)
