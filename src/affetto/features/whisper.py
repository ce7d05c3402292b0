"""Features from a frozen Whisper encoder: on torch for training, on ONNX Runtime in a bundle."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import PositiveInt

from affetto.features.base import Extractor
from affetto.features.encoder import Encoder
from affetto.files import digest, link
from affetto.shards import once

WINDOW, HOP = 400, 160  # samples
TAIL = 1600  # samples of silence after a clip, in which Whisper hears that it has ended
HANN = np.hanning(WINDOW + 1)[:-1].astype(np.float32)


class Whisper(Encoder):
    encoder: str = "openai/whisper-small"
    layers: tuple[PositiveInt, PositiveInt] = (4, 8)

    def summarise(self, waves: list[np.ndarray]) -> Sequence[np.ndarray]:
        from affetto.features.whisper_torch import encode

        return encode(self.encoder, self.layers, [spectrogram(wave) for wave in waves])

    def export(self, bundle: Path, cache: Path) -> None:
        def write(path: Path) -> None:
            from affetto.features.whisper_torch import export

            export(self.encoder, self.layers, path)

        link(once(cache, digest(self.identity(), "onnx"), ".onnx", write), bundle / "encoder.onnx")

    def extractor(self, bundle: Path) -> Extractor:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # A thread that spins while it waits takes the core from another clip.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        session = onnxruntime.InferenceSession(
            bundle / "encoder.onnx", options, ["CPUExecutionProvider"]
        )

        def summarise(waves: list[np.ndarray]) -> list[np.ndarray]:
            return [session.run(None, {"power": spectrogram(wave)})[0][0] for wave in waves]

        return partial(self.through, summarise)


def spectrogram(wave: np.ndarray) -> np.ndarray:
    """Power, frames by frequencies, framed as Whisper frames it."""
    padded = np.pad(np.pad(wave, (0, TAIL)), WINDOW // 2, mode="reflect")
    spectrum = np.fft.rfft(sliding_window_view(padded, WINDOW)[::HOP][:-1] * HANN)
    return spectrum.real**2 + spectrum.imag**2
