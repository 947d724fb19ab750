"""Files of raw fringes, read one B-scan at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, reading
from octmonai.scanner import Scanner

HEADERLESS_SUFFIXES = (".bin", ".raw", ".dat")


@dataclass(frozen=True)
class FringeFile:
    """The B-scans of one file. `read(index)` gives one's stored values, axes (aline, sample)."""

    path: Path
    bscans: int
    alines: int
    read: Callable[[int], np.ndarray]


def open_npy(path: Path, scanner: Scanner) -> FringeFile:
    def volume() -> np.ndarray:
        # Mapped anew for each B-scan, so that pages already read do not stay in our memory.
        with reading(path, "It is cut off, or no .npy array of numbers. Copy or save it again."):
            array = np.lib.format.open_memmap(path, mode="r")
        if not 1 <= array.ndim <= 3 or not array.size or array.shape[-1] != scanner.samples:
            raise InputError(
                f"{path} has shape {array.shape}, not (bscan, aline, {scanner.samples}). "
                "Correct samples in the scanner profile."
            )
        return array[(None,) * (3 - array.ndim)]

    bscans, alines, _ = volume().shape
    return FringeFile(path, bscans, alines, lambda index: np.array(volume()[index]))


def open_headerless(path: Path, scanner: Scanner) -> FringeFile:
    if scanner.dtype is None or scanner.alines is None:
        raise InputError(
            f"{path} has no header that gives its layout. "
            "Set dtype and alines (A-lines per B-scan) in the scanner profile."
        )
    dtype = np.dtype(scanner.dtype).newbyteorder("<" if scanner.byte_order == "little" else ">")
    shape, size = (scanner.alines, scanner.samples), path.stat().st_size - scanner.header_bytes
    frame = math.prod(shape) * dtype.itemsize
    if size <= 0 or size % frame:
        lines, rest = divmod(max(size, 0), scanner.samples * dtype.itemsize)
        fits = [] if rest else [n for n in range(min(lines, 8192), 0, -1) if lines % n == 0]
        fits = sorted(fits, key=lambda n: abs(math.log(n / shape[0])))[:2]
        remedy = f"set alines: {' or '.join(map(str, fits))}" if fits else "check samples and dtype"
        raise InputError(
            f"{path} has {max(size, 0):,} bytes of data, which is not a whole number of "
            f"{shape[0]} × {shape[1]} {scanner.dtype} B-scans. If it is cut off, copy it again; "
            f"else {remedy} in the scanner profile."
        )

    def read(index: int) -> np.ndarray:
        offset = scanner.header_bytes + index * frame
        with reading(path, "It changed while it was being read. Try again."):
            return np.fromfile(path, dtype, math.prod(shape), offset=offset).reshape(shape)

    return FringeFile(path, size // frame, scanner.alines, read)
