"""Measure prediction: start-up, the server, long recordings, and how well labels hold.

python benchmarks/serving.py --model models/whisper FOLDER_OF_CLIPS
"""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil
import soundfile
from timing import publish

import affetto
from affetto.audio import Sound, read_sound
from affetto.audio.segmentation import cut_clip
from affetto.features.base import parse_features
from affetto.files import read_json
from affetto.pipeline.workspace import find_bundle

AFFETTO = Path(sys.executable).with_name("affetto")
CLIENTS = 8
ROOM_DB = -60  # below full scale
# Its head is untrained, which takes no time off.
PIPELINE = """
import sys, transformers
print(transformers.pipeline("audio-classification", sys.argv[1], device="cpu")(sys.argv[2]))
"""


def run(*command):
    """Seconds, peak megabytes and output of a whole process."""
    began = time.perf_counter()
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{(output + errors.read()).decode()}")
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6, output


def median_seconds(times, *command):
    return statistics.median(run(*command)[0] for _ in range(times))


def start_up(predict, clip, encoder):
    yield "affetto --help", f"{median_seconds(5, AFFETTO, '--help'):.2f} s", "at most 0.3"
    ours = median_seconds(5, *predict, clip)
    yield "One 4 s clip, whole process", f"{ours:.2f} s", "at most 1"
    if encoder:
        from huggingface_hub import snapshot_download

        if not Path(encoder).is_dir():
            encoder = snapshot_download(encoder, allow_patterns=["*.json", "model.safetensors"])
        theirs = median_seconds(3, sys.executable, "-c", PIPELINE, encoder, clip)
        yield "A transformers pipeline on that clip", f"{theirs:.2f} s", ""
        yield "Share of the pipeline's time", f"{ours / theirs:.2f}", "at most 0.2"


def serving(model, clip, expected, seconds):
    command = [AFFETTO, "serve", "--model", model, "--port", "0"]
    server = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    try:
        url = server.stdout.readline().split()[2]
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:

            def post(path):
                began = time.perf_counter()
                response = client.post("/predict", files={"file": path.read_bytes()})
                return response, time.perf_counter() - began

            warm = statistics.median([post(clip)[1] for _ in range(45)][5:])
            yield "That clip over HTTP, warm, median", f"{1000 * warm:.0f} ms", "at most 80"
            end = time.monotonic() + seconds

            def keep_asking(seed):
                outcomes, choose = [], random.Random(seed).choice
                while time.monotonic() < end:
                    path = choose(list(expected))
                    response = post(path)[0]
                    heard = response.is_success and response.json()["probabilities"]
                    outcomes.append((response.is_success, heard == expected[path]["probabilities"]))
                return outcomes

            with ThreadPoolExecutor(CLIENTS) as pool:
                answers = pool.map(keep_asking, range(CLIENTS))
                memory = []
                for _ in range(4):
                    time.sleep(seconds / 4)
                    memory.append(f"{server.memory_info().rss / 1e6:.0f}")
                answered, right = np.concatenate(list(answers)).T
    finally:
        server.terminate()
        server.wait()
    yield f"{CLIENTS} clients for {seconds} s: requests", len(answered), ""
    yield "Of those, refused or failed", (~answered).sum(), "0"
    yield "Of those, unlike the command line's answer", (answered & ~right).sum(), "0"
    yield "The server's memory after each quarter", f"{', '.join(memory)} MB", "no growth"


def long_recordings(predict, clips, scratch, minutes):
    taken = []
    for length in (minutes / 10, minutes):
        path, rate = scratch / "long.wav", 48_000
        with soundfile.SoundFile(path, "w", rate, 1) as file:
            for clip in itertools.cycle(clips):
                if (left := round(60 * length * rate) - file.frames) <= 0:
                    break
                file.write(read_sound(clip).at(rate).samples[:left])
        seconds, megabytes, _ = run(*predict, "--timeline", path)
        taken.append(seconds)
        figure = f"{seconds:.1f} s, {megabytes:.0f} MB"
        yield f"Clips joined to {length:g} minutes, with a timeline", figure, "under 1,000 MB"
    yield "The longer one's time over the shorter's", f"{taken[1] / taken[0]:.1f}", "about 10"


def changed(sound):
    silence = np.zeros(5 * sound.rate, np.float32)
    noise = np.random.default_rng(0).normal(0, 10 ** (ROOM_DB / 20), (2, len(silence)))
    return {
        "20 dB quieter": sound.samples / 10,
        "5 s of silence at each end": np.concatenate([silence, sound.samples, silence]),
        f"5 s of noise at {ROOM_DB} dBFS at each end": np.r_[noise[0], sound.samples, noise[1]],
    }


def labels(recognizer, features, expected, every_clip):
    def share(name, kept, target):
        return name, f"{np.mean(kept):.1%} ({sum(kept)} of {len(kept)})", target

    def keeps(path):
        sound = read_sound(path)
        return {
            change: recognizer.predict(Sound.of(samples, sound.rate)).emotion
            == expected[path]["emotion"]
            for change, samples in changed(sound).items()
        }

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        missed = sum(pool.map(lambda path: not any(cut_clip(read_sound(path))[1]), every_clip))
        yield 'Clips called "no speech"', f"{missed} of {len(every_clip)}", "0"
        kept = list(pool.map(keeps, list(expected)[::3]))
    for change in kept[0]:
        yield share(f"Same label, {change}", [one[change] for one in kept], "at least 99%")
    bundle = recognizer.bundle
    inputs = features.extract([read_sound(path) for path in expected])
    trained = [
        bundle.classes[index] for index in bundle.classifier.outputs(inputs).scores.argmax(axis=1)
    ]
    same = [one["emotion"] == label for one, label in zip(expected.values(), trained, strict=True)]
    yield share("Same label as the training code", same, "at least 99.5%")


def measure(options, scratch):
    model = find_bundle(options.model)
    predict = [AFFETTO, "predict", "--model", model, "--format", "json"]
    every_clip = sorted(p for p in options.corpus.rglob("*") if p.suffix in (".wav", ".flac"))
    lengths = {path: soundfile.info(path).duration for path in every_clip}
    clip = min(every_clip, key=lambda path: abs(lengths[path] - 4))
    clips = random.Random(0).sample(every_clip, min(options.clips, len(every_clip)))
    (scratch / "clips").mkdir()
    for number, path in enumerate(clips):
        (scratch / "clips" / f"{number:06}{path.suffix}").symlink_to(path.resolve())

    seconds, _, output = run(*predict, scratch / "clips")
    speed = sum(lengths[path] for path in clips) / seconds
    yield f"A folder of {len(clips)} clips", f"{speed:.0f} times real time", "at least 80"
    expected = dict(zip(clips, map(json.loads, output.splitlines()), strict=True))
    # Before a model is loaded here: a child's peak memory starts at its parent's.
    yield from long_recordings(predict, clips, scratch, options.minutes)
    yield from serving(model, clip, expected, options.seconds)
    features = parse_features(read_json(model / "bundle.json")["features"], "features")
    yield from start_up(predict, clip, getattr(features, "encoder", None))
    recognizer = affetto.load(model)
    warm = statistics.median(timeit.repeat(lambda: recognizer.predict(clip), number=1, repeat=40))
    yield "That clip from Python, warm, median", f"{1000 * warm:.0f} ms", ""
    yield from labels(recognizer, features, expected, every_clip)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of short WAV or FLAC clips")
    parser.add_argument("--model", help="an experiment or a bundle")
    parser.add_argument("--clips", type=int, default=400, help="how many to draw from the folder")
    parser.add_argument("--seconds", type=int, default=120, help="of load on the server")
    parser.add_argument("--minutes", type=float, default=60, help="of the longer recording")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        publish("serving", ["Measure", "Figure", "Target"], measure(options, Path(scratch)))


if __name__ == "__main__":
    main()
