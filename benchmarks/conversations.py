"""Whether `--baseline` helps in mostly neutral calls, and hides a caller who is angry throughout.

Run as `python benchmarks/conversations.py CORPUS... --model general`, on corpora that the model
has not met. Each speaker gets one call of each kind, from clips of theirs, none of them twice.
The other side is left out, since each speaker has a baseline of their own.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

import affetto
from affetto.inference.recognizer import FEWEST_BASELINE_UTTERANCES, Recognizer

RATE, PAUSE_SECONDS = 16_000, 0.6
NEUTRAL_FOR_EACH_OTHER = 4  # turns of a mostly neutral call
RESAMPLES = 2000


def draw_calls(own: pd.DataFrame, turns: int) -> Iterator[tuple[str, pd.DataFrame]]:
    own = own.sample(frac=1, random_state=0)
    neutral = own[own.emotion == "neutral"].head(turns - turns // (NEUTRAL_FOR_EACH_OTHER + 1))
    others = own[own.emotion != "neutral"].head(len(neutral) // NEUTRAL_FOR_EACH_OTHER)
    calls = {
        "mostly neutral": pd.concat([neutral, others]).sample(frac=1, random_state=0),
        "angry throughout": own[own.emotion == "anger"].head(turns),
    }
    return ((kind, rows) for kind, rows in calls.items() if len(rows) >= FEWEST_BASELINE_UTTERANCES)


def hear(recognizer: Recognizer, clips: "affetto.Dataset") -> Iterator[dict]:
    """A row for each turn, without a baseline and with one. A turn with no speech is wrong."""
    waves = [sound.at(RATE).samples for sound in clips.sounds()]
    parts = [np.pad(wave, (0, round(PAUSE_SECONDS * RATE))) for wave in waves]
    starts = np.cumsum([0, *map(len, parts)])[:-1] / RATE
    turns = [(at, at + len(wave) / RATE, "caller") for at, wave in zip(starts, waves, strict=True)]
    for baseline in (False, True):
        call = recognizer.predict(
            np.concatenate(parts), RATE, timeline=True, turns=turns, baseline=baseline
        )
        for (start, end, _), truth in zip(turns, clips.frame.emotion, strict=True):
            inside = [s for s in call.segments if start <= (s.start + s.end) / 2 <= end]
            said = max(inside, key=lambda s: s.end - s.start).emotion if inside else None
            yield {"baseline": baseline, "truth": truth, "said": said, "overall": call.emotion}


def measure(recognizer: Recognizer, corpus: str, speakers: int, turns: int) -> None:
    data = affetto.Dataset.read(corpus)
    known = data.frame[data.frame.emotion.isin(recognizer.emotions)]
    chosen = known.speaker.drop_duplicates().sample(frac=1, random_state=0).head(speakers)
    heard = pd.DataFrame(
        {"kind": kind, "speaker": speaker} | row
        for speaker in chosen
        for kind, rows in draw_calls(known[known.speaker == speaker], turns)
        for row in hear(recognizer, replace(data, frame=rows.reset_index(drop=True)))
    )
    if heard.empty:
        print(f"{data.name}: no speaker has enough neutral or angry clips")
        return
    heard["right"], heard["angry"] = heard.said == heard.truth, heard.overall == "anger"
    calm, angry = (heard[heard.kind == kind] for kind in ("mostly neutral", "angry throughout"))
    print(f"{data.name}: without a baseline, with one, and the gain (95% interval over speakers)")
    report("mostly neutral, turns right", calm, "right")
    report("  of the neutral turns", calm[calm.truth == "neutral"], "right")
    report("  of the others", calm[calm.truth != "neutral"], "right")
    report("angry throughout, turns called anger", angry, "right")
    report("  callers called angry", angry, "angry")


def report(title: str, rows: pd.DataFrame, column: str) -> None:
    if rows.empty:
        return
    means = 100 * rows.groupby(["speaker", "baseline"])[column].mean().unstack()
    gains = (means[True] - means[False]).to_numpy()
    resampled = np.random.default_rng(0).choice(gains, (RESAMPLES, len(gains))).mean(axis=1)
    low, high = np.percentile(resampled, [2.5, 97.5])
    print(
        f"  {title:38} {means[False].mean():5.1f} {means[True].mean():5.1f} {gains.mean():+6.1f} "
        f"({low:+.1f} to {high:+.1f}); {len(rows) // 2} turns of {len(gains)} speakers"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", help="whatever `affetto add` takes")
    parser.add_argument("--model")
    parser.add_argument("--speakers", type=int, default=10, help="the most from each corpus")
    parser.add_argument("--turns", type=int, default=15, help="the most in a call")
    arguments = parser.parse_args()
    for path in arguments.corpora:
        measure(affetto.load(arguments.model), path, arguments.speakers, arguments.turns)
