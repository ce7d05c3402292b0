"""Samples from a pipe as they come: WAV, whatever length its header states, or raw PCM."""

import io
import struct

import numpy as np
import soundfile

from affetto.audio.decoding.base import BadSound, Blocks, check_rate

READ_BYTES, LARGEST_CHUNK_BYTES = 2**16, 2**24
EXTENSIBLE = 0xFFFE
# By WAV's format tag and the bytes of a sample.
SUBTYPES = {
    (1, 1): "PCM_U8",
    (1, 2): "PCM_16",
    (1, 3): "PCM_24",
    (1, 4): "PCM_32",
    (3, 4): "FLOAT",
    (3, 8): "DOUBLE",
    (6, 1): "ALAW",
    (7, 1): "ULAW",
}
CONTAINERS = (b"fLaC", b"OggS", b"ID3", b"FORM", b"RIFX", b"\x1aE\xdf\xa3")
CONVERT = "Convert it on the way, as with `ffmpeg -i INPUT -f wav -`"


def read_pipe(pipe: io.BufferedIOBase, rate: int | None = None) -> Blocks:
    """Each block is what has arrived. With no header, it is 16-bit mono at `rate`."""
    data = pipe.read(12)
    if not data:
        raise BadSound("nothing came through the pipe.")
    if data.startswith((b"RIFF", b"RF64")) and data.endswith(b"WAVE"):
        data, (subtype, channels, rate, frame_bytes) = b"", _wav_format(pipe)
    elif rate is None or data.startswith(CONTAINERS):
        raise BadSound(f"it is not WAV. {CONVERT}, or give the `--rate` of raw 16-bit samples.")
    else:
        subtype, channels, frame_bytes = "PCM_16", 1, 2
    check_rate(rate)
    form = {"samplerate": rate, "channels": channels, "subtype": subtype, "endian": "LITTLE"}
    while more := pipe.read1(READ_BYTES):
        data += more
        if whole := len(data) - len(data) % frame_bytes:
            block, data = io.BytesIO(data[:whole]), data[whole:]
            frames, _ = soundfile.read(block, dtype="float32", format="RAW", **form)
            yield np.reshape(frames, (-1, channels)), rate


def _wav_format(pipe: io.BufferedIOBase) -> tuple[str, int, int, int]:
    """Read up to the samples. It gives their subtype, channels, rate and bytes in a frame."""
    form = b""
    while len(header := pipe.read(8)) == 8 and not header.startswith(b"data"):
        if (size := int.from_bytes(header[4:], "little")) > LARGEST_CHUNK_BYTES:
            break
        content = pipe.read(size + size % 2)
        form = content if header.startswith(b"fmt ") else form
    if len(form) < 16 or not header.startswith(b"data"):
        raise BadSound("its WAV header is cut off or damaged.")
    tag, channels, rate, _, frame_bytes = struct.unpack_from("<HHIIH", form)
    tag = int.from_bytes(form[24:26], "little") if tag == EXTENSIBLE else tag
    if not 0 < channels <= 64 or not (subtype := SUBTYPES.get((tag, frame_bytes / channels))):
        raise BadSound(f"its WAV does not hold plain samples. {CONVERT}.")
    return subtype, channels, rate, frame_bytes
