"""Bioptigen's unprocessed `.OCU` files."""

from pathlib import Path

import numpy as np

from octmonai.io.bioptigen import read_frames
from octmonai.io.fringes.file import FringeFile
from octmonai.io.stored import read_at

_LINEAR = 0  # the scan type whose frames are all of one place


def open_ocu(path: Path, _channel: int = 0) -> FringeFile:
    counts, offsets = read_frames(path)
    alines, samples = counts[b"LINECOUNT"], counts[b"LINELENGTH"]

    def read(index: int) -> np.ndarray:
        return read_at(path, offsets[index], "<u2", alines, samples)

    repeats = len(offsets) if counts.get(b"SCANTYPE") == _LINEAR else counts.get(b"FRAMES", 1)
    keys = {"repeats": repeats} if repeats > 1 and len(offsets) % repeats == 0 else {}
    if keys and (places := len(offsets) // repeats) > 1:
        # Other readers disagree on whether the repeats of a place or whole volumes follow on.
        first, following, next_volume = (_structure(read(at)) for at in (0, 1, places))
        if first @ next_volume > first @ following:
            offsets = np.reshape(offsets, (repeats, places)).T.ravel().tolist()
    return FringeFile(path, "Bioptigen OCU", (len(offsets), alines, samples), read, keys)


def _structure(spectra: np.ndarray) -> np.ndarray:
    """A rough image as a unit vector, which is most like that of the same place."""
    image = np.abs(np.fft.rfft(spectra - spectra.mean(axis=0))).ravel()
    return (image - image.mean()) / (image.std() * np.sqrt(image.size) or 1)
