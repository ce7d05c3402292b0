"""Telling that two sounds are the same take."""

import hashlib

import numpy as np

from affetto.audio import Sound


def sound_hash(sound: Sound) -> str:
    """The same for the same samples, whatever file holds them."""
    hashed = hashlib.sha256(str(sound.rate).encode())
    hashed.update(np.ascontiguousarray(sound.samples).data)
    return hashed.hexdigest()[:16]
