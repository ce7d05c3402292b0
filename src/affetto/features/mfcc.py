"""Mel-frequency cepstral coefficients, and the log-mel spectrogram that they come from."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from affetto.audio import Sound
from affetto.audio.preprocessing import preprocess
from affetto.features.base import Features
from affetto.parallel import one_torch_thread


class Mfcc(Features):
    rate: PositiveInt = 16000  # Hz
    trim: bool = True
    level: bool = True
    pre_emphasis: float = Field(0, ge=0, le=1)
    window: int = Field(400, ge=2)  # samples
    hop: PositiveInt = 160
    bands: PositiveInt = 64
    coefficients: PositiveInt = 40
    # `mean` is one value a frame: the mean of its coefficients.
    output: Literal["coefficients", "mean", "log-mel"] = "coefficients"
    frames: PositiveInt | None = None  # to cut each clip to, or fill it to with silence
    libraries: ClassVar = ("torch", "torchaudio")

    @model_validator(mode="after")
    def _bands_suffice(self) -> Self:
        if self.output != "log-mel" and self.coefficients > self.bands:
            raise ValueError(f"{self.bands} bands cannot give {self.coefficients} coefficients.")
        return self

    @one_torch_thread()
    def extract(self, sounds: Sequence[Sound]) -> list[np.ndarray]:
        import torch
        from torchaudio import functional, transforms

        mel = transforms.MelSpectrogram(
            self.rate,
            n_fft=self.window,
            hop_length=self.hop,
            n_mels=self.bands,
            pad_mode="constant",
            norm="slaney",
            mel_scale="slaney",
        )
        decibels = transforms.AmplitudeToDB(top_db=self.preprocessing.mel_range_db)
        cosines = functional.create_dct(self.coefficients, self.bands, norm="ortho")
        if self.output == "mean":
            cosines = cosines.mean(dim=1, keepdim=True)

        def frames(sound: Sound) -> np.ndarray:
            wave = preprocess(
                sound, self.rate, trim=self.trim, level=self.level, settings=self.preprocessing
            )
            samples = torch.tensor(wave)
            length = self.frames * self.hop - 1 if self.frames else max(len(samples), 1)
            samples = torch.nn.functional.pad(samples, (0, length - len(samples)))
            spectrogram = decibels(mel(functional.preemphasis(samples, self.pre_emphasis))).T
            return (spectrogram if self.output == "log-mel" else spectrogram @ cosines).numpy()

        return [np.ascontiguousarray(frames(sound)) for sound in sounds]
