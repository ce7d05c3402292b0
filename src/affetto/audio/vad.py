"""Voice activity detection (VAD): telling speech from other sound, with Silero's model."""

from functools import cache
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view

from affetto.audio.sound import Sound
from affetto.errors import UserError

RATE, FRAME, CONTEXT = 16_000, 512, 64  # Hz and samples, all fixed by the detector
FRAME_SECONDS = FRAME / RATE
SURE, POSSIBLE = 0.5, 0.3
FEWEST_SURE_FRAMES = 5
STEADY_FRAMES, STEADY_DB = 5, 0.4
SAME_TIMBRE = 0.95  # cosine of two spectra
LOUD_DB, FEWEST_LOUD_FRAMES = 12, 10
# The detector misses screams, and finds them once they are slowed to an ordinary pitch.
SLOWER_RATES = (24_000, 32_000)
CLEAR, CLEAR_FRAMES = 0.96, 10  # a mean probability that needs no other evidence
SYLLABLE_FRAMES = 4
EXCERPT_FRAMES = 80  # to each side of the likeliest moment
REPLAY_RATE, REPLAY_PADDING = 20_000, 8  # a word that is cut close needs frames of lead-in
SENTENCE_BURSTS, SENTENCE_MOVEMENT = 6, 0.75
SHORTEST_PERIOD, LONGEST_PERIOD = RATE // 800, RATE // 63
GLIDE_SEMITONES = (0.1, 2)  # from frame to frame: an instrument moves less, and noise more
FAINTEST_PEAK = 1e-6
# A stream has no peak to scale by, so each frame is judged against those before it.
GAIN_FRAMES, FLOOR_FRAMES = 480, 100
BELOW_PEAK_DB, ABOVE_FLOOR_DB = 2 * LOUD_DB, 15
TAPER = np.hanning(2 * FRAME).astype(np.float32)
HZ = np.fft.rfftfreq(len(TAPER), 1 / RATE)


class Cues(NamedTuple):
    """The evidence that a doubtful sound is a voice. The first three are the detector's logits."""

    syllable: float  # of the best syllable, on average over the playbacks
    word: float  # of the best third of a second, at whichever speed suits each frame
    repeat: float  # gained on a second hearing: a bark passes for speech only from a blank state
    movement: float  # of the spectral envelope, as formants move it; in bels
    intonation: float  # that movement, times how much of the sound has a gliding pitch
    pitch: float  # in octaves above 100 Hz
    first_formant: float  # the share of the power at 600 to 1,200 Hz, in bels
    third_formant: float  # and at 2,400 to 4,000 Hz
    onset: float  # the steepest rise from frame to frame, in bels
    bursts: float  # the logarithm of the number of loud stretches


# A logistic regression, fitted on the sounds that docs/prediction.md names.
WEIGHTS = Cues(
    syllable=1.1,
    word=0.68,
    repeat=0.75,
    movement=1.62,
    intonation=8.92,
    pitch=-0.88,
    first_formant=0.77,
    third_formant=0.38,
    onset=0.92,
    bursts=-0.64,
)
THRESHOLD = 1.1


@cache
def detector() -> onnxruntime.InferenceSession:
    folder = Path(__file__).with_name("silero")  # where the build of affetto-lite puts it
    if not folder.exists():
        # The package is found but not imported, since it would import torch.
        package = find_spec("silero_vad")
        if package is None or package.origin is None:
            raise UserError("The speech detector is missing. Run `pip install silero-vad`.")
        folder = Path(package.origin).with_name("data")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = folder / "silero_vad_16k_sequence.onnx"
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


class StreamingDetector:
    """The detector on sound at `RATE` as it arrives. Where the blocks end does not matter."""

    def __init__(self) -> None:
        self._left = np.zeros(CONTEXT, np.float32)
        self._state = [np.zeros((1, 1, 128), np.float32)] * 2
        self._past = np.full((2, GAIN_FRAMES), np.nan, np.float32)  # peaks and levels

    def push(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each new frame: its probability of speech, its level in dB, and whether it is loud.

        A loud frame may be a scream, which only `detect_speech` can tell.
        """
        samples = np.concatenate([self._left, samples])
        count = (len(samples) - CONTEXT) // FRAME
        self._left = samples[count * FRAME :]
        if not count:
            return np.empty(0), np.empty(0), np.empty(0, bool)
        frames = sliding_window_view(samples, CONTEXT + FRAME)[::FRAME]
        frames = frames - frames.mean(axis=1, keepdims=True)
        levels = 10 * np.log10(np.square(frames).mean(axis=1) + 1e-20)
        past = np.hstack([self._past, [np.ptp(frames, axis=1), levels]])
        self._past = past[:, count:]
        recent = sliding_window_view(past[:, 1:], GAIN_FRAMES, axis=1)
        peaks, highest = np.fmax.reduce(recent, axis=2)
        floor = np.fmin.reduce(recent[1, :, -FLOOR_FRAMES:], axis=1)
        scaled = frames / np.maximum(peaks, FAINTEST_PEAK)[:, None]
        inputs = {"input": scaled, "h": self._state[0], "c": self._state[1]}
        probabilities, *self._state = detector().run(["speech_probs", "hn", "cn"], inputs)
        loud = (levels > highest - BELOW_PEAK_DB) & (levels > floor + ABOVE_FLOOR_DB)
        return probabilities, levels, loud


def is_clear(probabilities: np.ndarray) -> bool:
    return bool(_means(probabilities, CLEAR_FRAMES).max() > CLEAR)


def detect_speech(
    sound: Sound, streamed: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, whether it is speech, and its level in dB. The gain does not matter.

    The detector marks the frames. Unless it finds clear speech, acoustic cues help to decide
    whether the sound holds a voice at all. A part of a stream that follows clear speech needs
    no such evidence, and brings the probabilities that were `streamed` for it.
    """
    samples = sound.at(RATE).samples
    peak = float(np.ptp(samples)) if len(samples) else 0
    # A tapered window two frames long does not ripple with the period of a hum.
    windows = _frames(samples, FRAME // 2, FRAME // 2)
    windows = (windows - windows.mean(axis=1, keepdims=True)) * TAPER
    levels = 10 * np.log10(np.square(windows).mean(axis=1) + 1e-20)
    speech = np.zeros(len(levels), bool)
    if peak < FAINTEST_PEAK:
        return speech, levels
    sound = Sound((samples - samples.mean()) / peak, RATE)
    changing = ~_steady(levels)
    loud = changing & (levels > levels.max() - LOUD_DB)
    natural = speech_probabilities(sound, RATE)[0] if streamed is None else streamed
    natural = np.pad(natural, (0, len(levels) - len(natural))) * changing
    slower = (speech_probabilities(sound, rate)[0] * changing for rate in SLOWER_RATES)
    playbacks = chain([natural], slower)
    passes = []
    for probabilities in playbacks:
        passes.append(probabilities)
        for first, last in runs(probabilities > POSSIBLE):
            sure = (probabilities[first:last] > SURE).sum() >= FEWEST_SURE_FRAMES
            speech[first:last] |= sure and not _one_timbre(windows[first:last])
        if (loud & ~speech).sum() < FEWEST_LOUD_FRAMES:
            break
    if is_clear(natural * speech) or (streamed is not None and speech.any()):
        return speech, levels
    heard = np.array([*passes, *playbacks])
    near = _likeliest_excerpt(heard)
    possible = np.zeros_like(speech)
    possible[near] = heard[:, near].max(axis=0) > POSSIBLE
    if not possible.any():
        return possible, levels
    excerpt = sound.part(near.start * FRAME_SECONDS, near.stop * FRAME_SECONDS)
    cues = _cues(excerpt, heard[:, near], windows[near], levels[near])
    if speech.any():
        return speech & (_is_voice(cues) or _is_sentence(cues)), levels
    return possible & _is_voice(cues), levels  # a word too short or too even to be marked


def speech_probabilities(sound: Sound, rate: int, repeats: int = 1, padding: int = 0) -> np.ndarray:
    """The detector's output for a sound at `RATE`: a row for each repeat, a column for each frame.

    A higher `rate` plays the sound that much slower. The detector keeps its state from one repeat
    to the next, and hears `padding` frames of silence at both ends of each.
    """
    padded = Sound(np.pad(sound.samples, padding * FRAME), RATE)
    frames = _frames(padded.at(rate).samples, CONTEXT, 0)
    state = np.zeros((1, 1, 128), np.float32)
    inputs = {"input": np.tile(frames, (repeats, 1)), "h": state, "c": state}
    probabilities = detector().run(["speech_probs"], inputs)[0].reshape(repeats, -1)
    middles = padding + np.arange(len(sound.samples) // FRAME + 1) + 0.5
    return probabilities.take((middles * rate / RATE).astype(int), axis=1, mode="clip")


def runs(marks: np.ndarray) -> list[list[int]]:
    """The first index of each run of true values, and the one past its last."""
    return np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2).tolist()


def _frames(samples: np.ndarray, before: int, after: int) -> np.ndarray:
    padded = np.pad(samples, (before, FRAME - len(samples) % FRAME + after))
    return sliding_window_view(padded, before + FRAME + after)[::FRAME]


def _likeliest_excerpt(heard: np.ndarray) -> slice:
    """The frames to judge, so that a word in a long recording counts as it does in a short one."""
    best = int(_means(heard.mean(axis=0), CLEAR_FRAMES).argmax()) + CLEAR_FRAMES // 2
    return slice(max(best - EXCERPT_FRAMES, 0), best + EXCERPT_FRAMES)


def _is_voice(cues: Cues) -> bool:
    return bool(np.dot(WEIGHTS, cues) > THRESHOLD)


def _is_sentence(cues: Cues) -> bool:
    """Many syllables, unlike each other. Only this tells some screams from a cock's crow."""
    return bool(cues.bursts >= np.log(SENTENCE_BURSTS) and cues.movement > SENTENCE_MOVEMENT)


def _cues(sound: Sound, heard: np.ndarray, windows: np.ndarray, levels: np.ndarray) -> Cues:
    """`heard` has the detector's probabilities at each speed, the natural one first."""
    replays = speech_probabilities(sound, REPLAY_RATE, 2, REPLAY_PADDING)[:, : len(levels)]
    once, twice = replays * ~_steady(levels)
    # Frames count by amplitude and by likeness to speech, so a bang beside a word counts little.
    weights = 10 ** (levels / 20) * (heard.mean(axis=0) + 0.02)
    weights *= weights > weights.max() / 10
    weights /= weights.sum()
    power = np.abs(np.fft.rfft(windows)) ** 2 + 1e-20
    power /= power.sum(axis=1, keepdims=True)
    movement = _envelope_movement(power, weights)
    octaves, periodicity = _pitch(power)
    return Cues(
        syllable=_best_logit(np.mean([*heard[:2], once, twice], axis=0), SYLLABLE_FRAMES),
        word=_best_logit(heard.max(axis=0), CLEAR_FRAMES),
        repeat=_best_logit(twice, SYLLABLE_FRAMES) - _best_logit(once, SYLLABLE_FRAMES),
        movement=movement,
        intonation=movement * _glide(octaves, periodicity, weights),
        pitch=weights @ octaves,
        first_formant=weights @ _band(power, 600, 1200),
        third_formant=weights @ _band(power, 2400, 4000),
        onset=np.diff(levels.clip(levels.max() - 40)).max(initial=0) / 10,
        bursts=np.log(len(runs(levels > levels.max() - LOUD_DB))),
    )


def _best_logit(probabilities: np.ndarray, frames: int) -> float:
    best = _means(probabilities, frames).max()
    return float(np.log((best + 0.01) / (1.01 - best)))


def _band(power: np.ndarray, low: float, high: float) -> np.ndarray:
    return np.log10(power[:, slice(*HZ.searchsorted([low, high]))].sum(axis=1) + 1e-5)


def _envelope_movement(power: np.ndarray, weights: np.ndarray) -> float:
    """The standard deviation over time of the spectrum's shape, in bands of 250 Hz up to 4 kHz."""
    bands = np.array([_band(power, low, low + 250) for low in range(0, 4000, 250)]).T
    shapes = bands - bands.mean(axis=1, keepdims=True)
    return float(np.sqrt(weights @ np.square(shapes - weights @ shapes).mean(axis=1)))


def _pitch(power: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each frame, its pitch in octaves above 100 Hz, and its periodicity, which is at most 1.

    The spectrum is flattened before the autocorrelation, or a formant would pass for the pitch.
    """
    compressed = power[:, HZ < 4000] ** 0.25
    envelope = sliding_window_view(np.pad(compressed, ((0, 0), (20, 20)), "symmetric"), 41, axis=1)
    correlation = np.fft.irfft((compressed - envelope.mean(axis=2)).clip(0), len(TAPER))
    correlation /= correlation[:, :1] + 1e-12
    lags = SHORTEST_PERIOD + correlation[:, SHORTEST_PERIOD:LONGEST_PERIOD].argmax(axis=1)
    before, peak, after = correlation[np.arange(len(lags)), [lags - 1, lags, lags + 1]]
    vertex = (after - before) / 2 / np.maximum(2 * peak - before - after, 1e-9)  # of a parabola
    return np.log2(RATE / 100 / (lags + vertex.clip(-0.5, 0.5))), peak.clip(0)


def _glide(octaves: np.ndarray, periodicity: np.ndarray, weights: np.ndarray) -> float:
    """How much of the sound is periodic with a pitch that moves smoothly, from 0 to 1."""
    least, most = GLIDE_SEMITONES
    steps = 12 * np.abs(np.diff(octaves))
    gliding = (steps > least) * (steps < most) * np.minimum(periodicity[1:], periodicity[:-1])
    pairs = np.minimum(weights[1:], weights[:-1])
    return float(np.sqrt(pairs @ gliding / (pairs.sum() + 1e-9)))


def _one_timbre(windows: np.ndarray) -> bool:
    """Whether the spectrum keeps its shape, as that of a tone does while it fades or beats."""
    spectra = np.abs(np.fft.rfft(windows))
    spectra /= np.linalg.norm(spectra, axis=1, keepdims=True) + 1e-20
    middle = slice((len(spectra) - 1) // 2, len(spectra) // 2 + 1)
    usual = np.sort(spectra, axis=0)[middle].mean(axis=0)  # the median, several times sooner
    return bool(np.median(spectra @ usual) > SAME_TIMBRE * np.linalg.norm(usual))


def _steady(levels: np.ndarray) -> np.ndarray:
    """Frames whose level holds as no voice's does. The detector takes some tones for vowels."""
    starts = np.ptp(_stretches(levels, STEADY_FRAMES), axis=1) < STEADY_DB
    return np.convolve(starts, np.ones(STEADY_FRAMES))[: len(levels)] > 0


def _means(values: np.ndarray, frames: int) -> np.ndarray:
    return _stretches(values, frames).mean(axis=1)


def _stretches(values: np.ndarray, frames: int) -> np.ndarray:
    return sliding_window_view(np.pad(values, (0, frames - 1)), frames)
