"""Features from any encoder of the wav2vec2 family, such as WavLM or HuBERT."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import PositiveInt

from affetto.errors import UserError
from affetto.features.base import Extractor
from affetto.features.encoder import RATE, Encoder, check_depth
from affetto.features.hub import encoder_folder, unavailable
from affetto.features.summary import summary
from affetto.files import digest, link_folder, whole
from affetto.hardware import best_device, fast_precision

_one_at_a_time = threading.Lock()  # the hooks that read the layers are shared


class Wav2vec2(Encoder):
    layers: tuple[PositiveInt, PositiveInt] = (3, 7)
    threaded: ClassVar[bool] = False

    def summarise(self, waves: list[np.ndarray]) -> Sequence[np.ndarray]:
        return self._summarise(load(self.encoder, self.layers), waves)

    def _summarise(self, parts: tuple[Any, Any], waves: list[np.ndarray]) -> list[np.ndarray]:
        """Clips go alone, since padding changes the output of these encoders."""
        prepare, model = parts
        device, rows, seen = model.device, [], []
        fast = fast_precision(device) == torch.bfloat16

        def note(module: Any, given: Any, output: Any) -> None:
            seen.append((output[0] if isinstance(output, tuple) else output)[0])

        with _one_at_a_time, ExitStack() as hooks, torch.inference_mode():
            for layer in model.encoder.layers[self.layers[0] - 1 :]:
                hooks.enter_context(
                    layer.feed_forward.intermediate_dropout.register_forward_hook(note)
                )
                hooks.enter_context(layer.register_forward_hook(note))
            for wave in waves:
                values = prepare(wave, sampling_rate=RATE, return_tensors="pt").input_values
                with torch.autocast(device.type, torch.bfloat16, enabled=fast):
                    model(values.to(device))
                rows.append(torch.cat(list(map(summary, seen[1::2], seen[::2]))).cpu().numpy())
                seen.clear()
        return rows

    def export(self, bundle: Path, cache: Path) -> None:
        saved = cache / digest(self.identity())
        if not saved.exists():
            with whole(saved) as draft:
                for part in load(self.encoder, self.layers):
                    part.save_pretrained(draft)
        link_folder(saved, bundle / "encoder")

    def extractor(self, bundle: Path) -> Extractor:
        parts = load.__wrapped__(str(bundle.absolute() / "encoder"), self.layers)
        return partial(self.through, partial(self._summarise, parts))


@lru_cache(maxsize=1)
def load(encoder: str, layers: tuple[int, int]) -> tuple[Any, Any]:
    """Its preprocessing, and the encoder up to the last layer in use."""
    from transformers import AutoConfig, AutoFeatureExtractor, AutoModel, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    place = encoder_folder(encoder) or encoder
    try:
        config = AutoConfig.from_pretrained(place)
        if not hasattr(config, "conv_kernel") or hasattr(config, "conv_depthwise_kernel_size"):
            raise UserError(f"{encoder} is a {config.model_type}, not of the wav2vec2 family.")
        check_depth(encoder, layers, config.num_hidden_layers)
        model = AutoModel.from_pretrained(place, num_hidden_layers=layers[1], dtype=torch.float32)
        return AutoFeatureExtractor.from_pretrained(place), model.to(best_device()).eval()
    except (OSError, ValueError) as error:
        raise unavailable(encoder, error) from None
