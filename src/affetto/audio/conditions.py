"""What a model is tested under. FFmpeg makes these, so they share nothing with the augmenter."""

from collections.abc import Callable
from typing import Any, Literal

import av
import numpy as np
from av.filter import Graph

from affetto.audio.sound import Sound

RATE = 16_000
NOISE_SNR_DB = 10
ROOM_SECONDS = 0.5  # for the echoes to fall by 60 dB
ECHOES_MS = [7, 13, 19, 23, 31, 37, 43, 53, 61, 71, 83, 97, 109, 127, 149, 173, 199, 233, 269, 311]


def telephone(sound: Sound) -> Sound:
    """300 to 3,400 Hz, through the G.726 codec at 24 kbit/s."""
    gain = 0.5 / (np.abs(sound.samples).max() or 1)
    band = [("highpass", "300"), ("highpass", "300"), ("lowpass", "3400")]
    line = _filtered(Sound(sound.samples * gain, sound.rate).at(8_000), *band)
    encoder, decoder = (_g726(mode) for mode in ("w", "r"))
    packets = [*encoder.encode(_frame(line)), *encoder.encode(None)]
    frames = [frame.to_ndarray()[0] for packet in packets for frame in decoder.decode(packet)]
    return Sound(Sound.of(np.concatenate(frames), line.rate).samples / gain, line.rate)


def _g726(mode: Literal["r", "w"]) -> Any:
    codec: Any = av.CodecContext.create("g726", mode)
    codec.sample_rate, codec.layout, codec.format, codec.bit_rate = 8_000, "mono", "s16", 24_000
    codec.options = {"bits_per_coded_sample": "3"}
    return codec


def noise(sound: Sound) -> Sound:
    """Pink noise, 10 dB below the power of the whole clip."""
    samples = sound.at(RATE).samples
    graph = Graph()
    options = f"color=pink:sample_rate={RATE}:nb_samples={len(samples)}:seed={len(samples)}"
    graph.link_nodes(graph.add("anoisesrc", options), graph.add("abuffersink")).configure()
    added = _pull(graph)
    gain = samples.std() / added.std() * 10 ** (-NOISE_SNR_DB / 20)
    return Sound((samples + gain * added).astype(np.float32), RATE)


def room(sound: Sound) -> Sound:
    """Twenty echoes, together about as strong as the direct sound."""
    delays = "|".join(map(str, ECHOES_MS))
    decays = "|".join(f"{0.5 * 10 ** (-3 * ms / 1000 / ROOM_SECONDS):.4f}" for ms in ECHOES_MS)
    return _filtered(sound.at(RATE), ("aecho", f"1:0.5:{delays}:{decays}"))


def quiet(sound: Sound) -> Sound:
    """20 dB quieter, in 16 bits."""
    return Sound(np.round(sound.samples * 3276.8) / 32768, sound.rate)


def padded(sound: Sound) -> Sound:
    """With 5 s of silence at each end."""
    return Sound(np.pad(sound.samples, 5 * sound.rate), sound.rate)


def _filtered(sound: Sound, *filters: tuple[str, str]) -> Sound:
    graph = Graph()
    source = graph.add_abuffer(sample_rate=sound.rate, format="flt", layout="mono")
    steps = [graph.add(name, options) for name, options in filters]
    graph.link_nodes(source, *steps, graph.add("abuffersink")).configure()
    graph.push(_frame(sound))
    return Sound(_pull(graph), sound.rate)


def _frame(sound: Sound) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(sound.samples[None], format="flt", layout="mono")
    frame.sample_rate, frame.pts = sound.rate, 0
    return frame


def _pull(graph: Graph) -> np.ndarray:
    frame = graph.pull()
    assert isinstance(frame, av.AudioFrame)
    return frame.to_ndarray()[0]


CONDITIONS: dict[str, Callable[[Sound], Sound]] = {
    condition.__name__: condition for condition in (telephone, noise, room, quiet, padded)
}
