"""Live audio: agreement with the timeline, a stream's cost, its delay, and memory over an hour.

Run as `python benchmarks/live.py FOLDER_OF_CLIPS --model general`, on quiet cores. The talk is made
of the folder's clips, with pauses between them.
"""

import argparse
import io
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import soundfile

import affetto
from affetto.audio import read_sound
from affetto.audio.files import sounds_in
from affetto.audio.segmentation import MARGIN
from affetto.audio.vad import FRAME_SECONDS, RATE
from affetto.inference.recognizer import Recognizer

BLOCK = RATE // 25
SAME_SECONDS = 0.1


def make_talk(folder: Path, clips: int) -> np.ndarray:
    rng, files = np.random.default_rng(0), sounds_in(folder)
    waves = (read_sound(files[n]).at(RATE).samples for n in rng.permutation(len(files))[:clips])
    talk = np.concatenate([np.pad(wave, (0, rng.integers(RATE // 5, RATE))) for wave in waves])
    return ((talk + rng.normal(0, 1e-4, len(talk))).clip(-1, 1) * 32767).astype(np.int16)


def blocks(talk: np.ndarray, size: int = BLOCK) -> list[np.ndarray]:
    return np.split(talk, range(size, len(talk), size))


def agreement_and_cost(recognizer: Recognizer, talk: np.ndarray) -> None:
    stream, began = recognizer.stream(RATE), time.process_time()
    utterances = [piece for block in blocks(talk) for piece in stream.cut(block)]
    utterances += stream.cut_last()
    cut = time.process_time()
    live = list(map(stream.classify, utterances))
    cutting, model = (cut - began) / stream.seconds, (time.process_time() - cut) / stream.seconds
    print(f"A stream takes {cutting:.1%} of a core to cut, and {model:.1%} to classify")
    soundfile.write(file := io.BytesIO(), talk, RATE, format="WAV")
    timeline = recognizer.predict(file.getvalue(), timeline=True).segments
    agreeing = sum(
        any(
            one.emotion == other.emotion
            and max(abs(one.start - other.start), abs(one.end - other.end)) < SAME_SECONDS
            for other in live
        )
        for one in timeline
    )
    print(f"{agreeing} of the timeline's {len(timeline)} utterances are among {len(live)} live")


def delays(recognizer: Recognizer, seconds: float, talk: np.ndarray) -> list[float]:
    """From the last frame of speech to its answer, with the blocks arriving in real time."""
    stream, began, found = recognizer.stream(RATE), time.perf_counter(), []
    for number, block in enumerate(blocks(talk[: round(seconds * RATE)]), 1):
        time.sleep(max(began + number * BLOCK / RATE - time.perf_counter(), 0))
        for segment in stream.push(block):
            found.append(time.perf_counter() - began - segment.end + MARGIN * FRAME_SECONDS)
    return found


def delay(recognizer: Recognizer, talk: np.ndarray, streams: int, seconds: float) -> None:
    talks = [np.roll(talk, number * len(talk) // streams) for number in range(streams)]
    with ThreadPoolExecutor(streams) as pool:
        found = np.concatenate(list(pool.map(partial(delays, recognizer, seconds), talks)))
    median, high, most = np.percentile(found, [50, 95, 100])
    print(
        f"{streams} at once: {len(found)} answers came {median:.2f} s after the speech ended; "
        f"95% within {high:.2f} s, and all within {most:.2f} s"
    )


def memory(recognizer: Recognizer, talk: np.ndarray, minutes: int, model: bool) -> None:
    stream, held = recognizer.stream(RATE), []
    while stream.seconds < 60 * minutes:
        for block in blocks(talk, RATE // 2):
            stream.push(block) if model else stream.cut(block)
        held.append(psutil.Process().memory_info().rss / 1e6)
    print(
        f"Memory, {'with' if model else 'cutting without'} the model: {held[0]:.0f} MB after "
        f"{len(talk) / RATE / 60:.0f} minutes, {held[-1]:.0f} MB after {stream.seconds / 60:.0f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--clips", type=int, default=60)
    parser.add_argument("--streams", type=int, nargs="*", default=[1, 16])
    parser.add_argument("--seconds", type=float, default=15, help="of each run in real time")
    parser.add_argument("--minutes", type=int, default=60, help="of audio, for the memory")
    parser.add_argument("--with-model", action="store_true", help="classify those minutes too")
    arguments = parser.parse_args()
    loaded, made = affetto.load(arguments.model), make_talk(arguments.folder, arguments.clips)
    loaded.warm_up()
    agreement_and_cost(loaded, made)
    for count in arguments.streams:
        delay(loaded, made, count, arguments.seconds)
    memory(loaded, made, arguments.minutes, arguments.with_model)
