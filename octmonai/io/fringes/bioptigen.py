"""Bioptigen's unprocessed `.OCU` files: tagged fields, then each frame's fields and spectra.

OCT-Converter reads the same container, but only whole and by way of desktop OpenCV.
"""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from octmonai.errors import reading
from octmonai.io.fringes.file import FringeFile, read_at

MAGIC = b"FRAMEHEADER"
_GROUPS = (b"FRAMEHEADER", b"FRAMEDATA")  # their content is further fields
_COUNTS = (
    b"FRAMECOUNT",
    b"LINECOUNT",
    b"LINELENGTH",
    b"FRAMELINES",
    b"SCANTYPE",
    b"SCANS",
    b"FRAMES",
)
_MILLIMETRES = (b"SCANDEPTH", b"SCANLENGTH", b"ELSCANLENGTH")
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


def read_frames(path: Path) -> tuple[dict[bytes, Any], list[int]]:
    """The header's numbers by key, and where each frame's values start. `.OCT` is laid out
    alike."""
    stated: dict[bytes, Any] = {}
    offsets = []
    with reading(path, "It is cut off or damaged. Copy it again."), path.open("rb") as file:
        for key, length in _fields(file):
            if key in _COUNTS:
                stated[key] = int.from_bytes(file.read(min(length, 8)), "little")
            elif key in _MILLIMETRES and length == 8:
                (stated[key],) = struct.unpack("<d", file.read(length))
            elif key == b"FRAMESAMPLES":
                alines, samples = stated[b"LINECOUNT"], stated[b"LINELENGTH"]
                offsets.append(file.tell())
                if stated.get(b"FRAMELINES", alines) != alines:
                    raise ValueError(f"frame {len(offsets)} does not have {alines} A-lines")
                if file.seek(2 * alines * samples, 1) > path.stat().st_size:
                    raise ValueError(f"it ends within frame {len(offsets)}")
            elif key not in _GROUPS:
                file.seek(length, 1)
        if not offsets or len(offsets) != stated.get(b"FRAMECOUNT"):
            raise ValueError(f"it has {len(offsets)} of its {stated.get(b'FRAMECOUNT')} frames")
    return stated, offsets


def _structure(spectra: np.ndarray) -> np.ndarray:
    """A rough image as a unit vector, which is most like that of the same place."""
    image = np.abs(np.fft.rfft(spectra - spectra.mean(axis=0))).ravel()
    return (image - image.mean()) / (image.std() * np.sqrt(image.size) or 1)


def _fields(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each field's key and length, with the file at its value. The caller moves past the value."""
    file.seek(6)
    while True:
        here = file.tell()
        ahead = file.read(80).ljust(80, b"\0")
        for skipped in (0, 4):  # four spare bytes close each group
            (size,) = struct.unpack_from("<I", ahead, skipped)
            key = ahead[skipped + 4 : skipped + 4 + size]
            if size <= 64 and re.fullmatch(rb"[A-Z][A-Z0-9_]+", key):
                file.seek(here + skipped + size + 8)
                yield key, struct.unpack_from("<I", ahead, skipped + 4 + size)[0]
                break
        else:
            return
