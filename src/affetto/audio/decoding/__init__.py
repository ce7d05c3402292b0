"""From a file's bytes to blocks of samples: which decoder gets which file."""

import io
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
import soundfile
import soxr

from affetto.audio.decoding.base import (
    BLOCK_SAMPLES,
    CUT_OFF,
    BadSound,
    Blocks,
    Limits,
    TooLong,
    UnknownFormat,
    View,
    check_rate,
)
from affetto.audio.decoding.containers import PIPED_BYTES, split_joined

PLAIN = (b"RIFF", b"RIFX", b"RF64", b"FORM", b"fLaC")
SIGNATURE = re.compile(rb"(?s)fLaC|OggS|\x1aE\xdf\xa3|.{8}WAVE|.{4}ftyp")
# Nothing in these files tells their format, but their extension does.
HEADERLESS: dict[str, Mapping[str, str]] = {
    ".ul": {"format": "mulaw", "sample_rate": "8000"},
    ".ulaw": {"format": "mulaw", "sample_rate": "8000"},
    ".al": {"format": "alaw", "sample_rate": "8000"},
    ".alaw": {"format": "alaw", "sample_rate": "8000"},
    ".sln": {"format": "s16le", "sample_rate": "8000"},
    ".sln16": {"format": "s16le", "sample_rate": "16000"},
    ".g722": {"format": "g722"},
    ".g723": {"format": "g723_1"},
    ".tco": {"format": "g723_1"},
    ".sbc": {"format": "sbc"},
    ".cdda": {"format": "s16be", "sample_rate": "44100", "ch_layout": "stereo"},
    ".cdr": {"format": "s16be", "sample_rate": "44100", "ch_layout": "stereo"},
    ".g729": {"format": "g729"},
    ".vox": {"format": "vox"},
}
GSM_FRAME_BYTES = 33


def decode(file: BinaryIO, suffix: str, limits: Limits) -> Blocks:
    """Blocks at one rate. `suffix` counts only for a file with no header."""
    whole = View(file, 0, file.seek(0, io.SEEK_END))
    if not whole.size:
        raise BadSound("the file is empty.")
    rate = 0
    for part in split_joined(whole):
        for block, own in _decode_part(part, suffix, limits):
            check_rate(own)
            rate = rate or own
            if own == rate:
                yield block, rate
                continue
            step = BLOCK_SAMPLES // block.shape[1] * own // rate  # so that no block grows
            for start in range(0, len(block), step):
                yield soxr.resample(block[start : start + step], own, rate), rate


def _decode_part(file: View, suffix: str, limits: Limits) -> Blocks:
    head = file.at(0, 100 * GSM_FRAME_BYTES)
    # FFmpeg knows more of the codecs that these containers can hold.
    if head.startswith(PLAIN) and (plain := _open_libsndfile(file)):
        yield from (_flac if plain.format == "FLAC" else _libsndfile)(plain, file, limits)
        return
    raw = _raw_format(head, suffix)
    if raw == HEADERLESS[".vox"]:
        vox = soundfile.SoundFile(file, "r", 8000, 1, "VOX_ADPCM", format="RAW")
        yield from _libsndfile(vox, file, limits)
        return
    if head.startswith(b"RIFX"):  # FFmpeg would take its samples for little-endian
        raise BadSound(CUT_OFF)
    from affetto.audio.decoding import ffmpeg

    try:
        yield from ffmpeg.decode(file, limits, raw)
    except UnknownFormat as error:
        if rare := _open_libsndfile(file):
            yield from _libsndfile(rare, file, limits)
        elif SIGNATURE.match(head) and "not audio" in error.cause:
            raise BadSound(CUT_OFF) from None
        else:
            raise


def _raw_format(head: bytes, suffix: str) -> Mapping[str, str] | None:
    if SIGNATURE.match(head) or head.startswith((*PLAIN, b"ID3", b".snd", b"NIST", b"#!AMR")):
        return None
    marks = head[::GSM_FRAME_BYTES]
    if len(marks) >= 8 and all(byte >> 4 == 0xD for byte in marks) and suffix not in HEADERLESS:
        return {"format": "gsm"}
    return HEADERLESS.get(suffix)


def _open_libsndfile(file: View) -> Any:
    try:
        plain = soundfile.SoundFile(file.handle(), closefd=False)
    except soundfile.LibsndfileError:
        return None
    # A piped file states no length, and that of MP3 inside WAV is only a guess.
    if 0 < plain.frames < 2**62 and not plain.subtype.startswith("MPEG"):
        return plain
    plain.close()
    return None


def _libsndfile(plain: soundfile.SoundFile, file: View, limits: Limits) -> Blocks:
    with plain:
        rate, step = plain.samplerate, BLOCK_SAMPLES // plain.channels
        # It shortens an RF64 file that is cut off, and says so only in its log.
        found = re.search(r"Riff size : (\d+) \(should be", plain.extra_info)
        if found and file.size + 64 < int(found[1]) < PIPED_BYTES:
            raise BadSound(CUT_OFF)
        limits.check_length(plain.frames / rate)
        try:
            for position in range(0, plain.frames, step):
                wanted = min(step, plain.frames - position)
                if plain.subtype == "PCM_16":  # one read, where floats take one for each 8 kB
                    block = plain.read(wanted, "int16", always_2d=True) * np.float32(2**-15)
                else:
                    block = plain.read(wanted, "float32", always_2d=True)
                if len(block) < wanted:
                    raise BadSound(CUT_OFF)
                yield block, rate
        except soundfile.LibsndfileError:
            raise BadSound(CUT_OFF) from None


def _flac(plain: soundfile.SoundFile, file: View, limits: Limits) -> Blocks:
    """libsndfile stops at a damaged frame, and at the stated length. FFmpeg plays on."""
    done, stated = 0, plain.frames
    limits.check_length(stated / plain.samplerate)
    with suppress(BadSound):
        for block, rate in _libsndfile(plain, file, limits):
            done += len(block)
            yield block, rate
    if done == stated and file.file.tell() >= file.size:
        return
    from affetto.audio.decoding import ffmpeg

    try:
        yield from _after(ffmpeg.decode(file, limits), done)
    except TooLong:
        raise
    except BadSound:
        if done < stated:
            raise BadSound(CUT_OFF) from None


def _after(blocks: Blocks, frames: int) -> Blocks:
    for block, rate in blocks:
        yield block[frames:], rate
        frames = max(frames - len(block), 0)
