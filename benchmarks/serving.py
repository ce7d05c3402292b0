"""Measure prediction: start-up, the server, streams, long recordings, and how well labels hold.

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
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import psutil
import soundfile
from timing import publish
from websockets.sync.client import connect

import affetto
from affetto.audio import Sound, read_sound
from affetto.audio.segmentation import MARGIN, cut_clip
from affetto.audio.vad import FRAME_SECONDS, RATE
from affetto.features.base import parse_features
from affetto.files import read_json
from affetto.pipeline.workspace import find_bundle

AFFETTO = Path(sys.executable).with_name("affetto")
CLIENTS = 8
BLOCK_SECONDS = 0.05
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


@contextmanager
def served(model, *options):
    command = [AFFETTO, "serve", "--model", model, "--port", "0", *options]
    server = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    try:
        url = server.stdout.readline().split()[2]
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
            yield server, client
    finally:
        server.terminate()
        server.wait()


def post(client, path):
    began = time.perf_counter()
    response = client.post("/predict", files={"file": path.read_bytes()})
    return response, time.perf_counter() - began


def serving(model, clip, expected, seconds):
    with served(model) as (server, client):
        warm = statistics.median([post(client, clip)[1] for _ in range(45)][5:])
        yield "That clip over HTTP, warm, median", f"{1000 * warm:.0f} ms", "at most 80"
        end = time.monotonic() + seconds

        def keep_asking(seed):
            outcomes, choose = [], random.Random(seed).choice
            while time.monotonic() < end:
                path = choose(list(expected))
                response = post(client, path)[0]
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
    yield f"{CLIENTS} clients for {seconds} s: requests", len(answered), ""
    yield "Of those, refused or failed", (~answered).sum(), "0"
    yield "Of those, unlike the command line's answer", (answered & ~right).sum(), "0"
    yield "The server's memory after each quarter", f"{', '.join(memory)} MB", "no growth"


def speak(client, pcm, seconds, paced):
    """Stream so many seconds, and give the delay from each utterance's last word to its answer."""
    size, url = 2 * round(BLOCK_SECONDS * RATE), client.base_url.copy_with(scheme="ws")
    blocks = itertools.cycle(pcm[at : at + size] for at in range(0, len(pcm) - size, size))
    with connect(f"{url.join('/stream')}", proxy=None) as stream, ThreadPoolExecutor(1) as pool:
        stream.send(json.dumps({"sample_rate": RATE}))
        stream.recv()
        began = time.monotonic()
        heard = pool.submit(lambda: [(json.loads(m), time.monotonic() - began) for m in stream])
        for number in range(1, round(seconds / BLOCK_SECONDS) + 1):
            if paced:
                time.sleep(max(began + number * BLOCK_SECONDS - time.monotonic(), 0))
            stream.send(next(blocks))
        stream.send("end")
        *segments, (last, _) = heard.result()
    if last != {"type": "end"}:
        sys.exit(f"A stream failed: {last}")
    # A segment ends a margin after its speech. The last one may have been ended by "end".
    return [at - segment["end"] + MARGIN * FRAME_SECONDS for segment, at in segments[:-1]]


def streams(model, clip, clips, count, seconds, minutes):
    sounds = [read_sound(path).at(RATE).samples for path in clips[:40]]
    sounds = [(np.clip(sound, -1, 1) * 32767).astype("<i2").tobytes() for sound in sounds]

    def talker(seed):
        draw = random.Random(seed)
        lead = bytes(2 * draw.randrange(4 * RATE))  # so that they do not all speak in step
        return lead + b"".join(draw.sample(sounds, len(sounds)))

    limits = ["--max-streams", str(count), "--max-seconds", str(round(seconds + 60 * minutes) + 1)]
    with served(model, *limits) as (server, client), ThreadPoolExecutor(count) as pool:
        talkers = [talker(seed) for seed in range(count)]
        before, waits = sum(server.cpu_times()[:2]), []
        speaking = [pool.submit(speak, client, pcm, seconds, True) for pcm in talkers]
        while wait(speaking, timeout=2).not_done:
            response, taken = post(client, clip)
            waits.append(taken if response.is_success else np.inf)
        delays = np.concatenate([one.result() for one in speaking])
        load = (sum(server.cpu_times()[:2]) - before) / seconds
        yield f"{count} live streams for {seconds} s: answers", len(delays), ""
        figures = ", ".join(f"{one:.2f}" for one in np.quantile(delays, [0.5, 0.95, 1]))
        yield "From the last word to the answer: median, 95%, most", f"{figures} s", "at most 0.8"
        figures = f"{1000 * np.median(waits):.0f}, {1000 * max(waits):.0f} ms"
        yield "A request every 2 s beside them: median, most", figures, ""
        yield "Cores that the server used", f"{load:.2f}", "under 2"

        long, memory = pool.submit(speak, client, talkers[0], 60 * minutes, False), []
        while wait([long], timeout=0.1).not_done:
            memory.append(server.memory_info().rss / 1e6)
        yield f"One stream of {minutes:g} minutes, at full speed: answers", len(long.result()), ""
        figures = ", ".join(f"{max(part):.0f}" for part in np.array_split(memory, 4))
        yield "The server's peak memory in each quarter", f"{figures} MB", "no growth"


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
    live = streams(
        model, clip, clips, options.streams, options.stream_seconds, options.stream_minutes
    )
    if options.streams_only:
        yield from live
        return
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
    yield from live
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
    parser.add_argument("--streams", type=int, default=16, help="live streams at once")
    parser.add_argument("--stream-seconds", type=int, default=30, help="of each of those")
    parser.add_argument("--stream-minutes", type=float, default=10, help="of the long stream")
    parser.add_argument("--streams-only", action="store_true", help="measure nothing else")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        name = "streams" if options.streams_only else "serving"
        publish(name, ["Measure", "Figure", "Target"], measure(options, Path(scratch)))


if __name__ == "__main__":
    main()
