"""Binary dumps, whose layout the scanner profile gives."""

import math
from pathlib import Path

import numpy as np

from octmonai.errors import InputError
from octmonai.io.fringes.file import MAX_BSCAN_SAMPLES, FringeFile
from octmonai.io.stored import read_at
from octmonai.scanner import Scanner

HEADERLESS_SUFFIXES = (".bin", ".raw", ".dat", ".img")
FORMAT = "headerless binary"
PACKINGS = ("mono12p", "mono12packed", "packed12be")


def open_headerless(path: Path, scanner: Scanner) -> FringeFile:
    kind, alines, line = frame_layout(path, scanner)
    padding = scanner.frame_header_bytes + scanner.frame_footer_bytes
    size, frame = max(path.stat().st_size - scanner.header_bytes, 0), alines * line + padding
    if size == 0 or size % frame:
        fits = [n for n in range(1, 8193) if size and size % (n * line + padding) == 0]
        fits = sorted(fits, key=lambda n: abs(math.log(n / alines)))[:2]
        remedy = f"set alines: {' or '.join(map(str, fits))}" if fits else "check samples and dtype"
        if not fits and 0 < (header := path.stat().st_size % frame) < line:
            remedy = f"set header_bytes: {header}, or {remedy},"
        raise InputError(
            f"{path} has {size:,} bytes of data, which is not a whole number of {alines} × "
            f"{scanner.samples} {kind} B-scans. If it is cut off, copy it again; else {remedy} in "
            "the scanner profile."
        )

    def read(index: int) -> np.ndarray:
        offset = scanner.header_bytes + index * frame + scanner.frame_header_bytes
        stored = unpack(read_at(path, offset, np.uint8, alines * line), kind, scanner.byte_order)
        return stored.reshape(alines, scanner.samples, scanner.channels)[..., scanner.channel]

    keys = {"bit_depth": 12} if kind in PACKINGS else {}
    return FringeFile(path, FORMAT, (size // frame, alines, scanner.samples), read, keys)


def frame_layout(path: object, scanner: Scanner | None) -> tuple[str, int, int]:
    """The type of the values, the A-lines of a B-scan, and the bytes of an A-line."""
    if not scanner or scanner.dtype is None or scanner.alines is None:
        raise InputError(
            f"{path} has no header that gives its layout. Set dtype and alines (A-lines per "
            "B-scan) in the scanner profile; `octmonai info` proposes them."
        )
    kind, values = scanner.dtype, scanner.samples * scanner.channels
    if kind in PACKINGS and values % 2:
        raise InputError(f"{path}: {kind} packs pairs, so samples must be even. Correct it.")
    if scanner.alines * values > MAX_BSCAN_SAMPLES:
        raise InputError(
            f"{path} would have B-scans of over {MAX_BSCAN_SAMPLES:,} samples. Check alines."
        )
    return kind, scanner.alines, stored_bytes(values, kind)


def with_own_alines(path: Path, scanner: Scanner) -> Scanner:
    """For a headerless file of whole A-lines but no whole B-scans: all of them as one B-scan."""
    if not (scanner.dtype and scanner.alines and path.suffix.lower() in HEADERLESS_SUFFIXES):
        return scanner
    line = stored_bytes(scanner.samples * scanner.channels, scanner.dtype)
    padding = scanner.frame_header_bytes + scanner.frame_footer_bytes
    size = path.stat().st_size - scanner.header_bytes
    alines, rest = divmod(size - padding, line)
    if rest or alines < 1 or size % (scanner.alines * line + padding) == 0:
        return scanner
    return scanner.replace(alines=alines)


def stored_bytes(values: int, kind: str) -> int:
    return values * 3 // 2 if kind in PACKINGS else values * np.dtype(kind).itemsize


def unpack(data: np.ndarray, kind: str, byte_order: str) -> np.ndarray:
    """Bytes as values. The packings hold two 12-bit codes in three bytes.

    >>> unpack(np.array([0x23, 0x61, 0x45], np.uint8), "mono12p", "little").tolist()  # 0x123, 0x456
    [291, 1110]
    """
    if kind not in PACKINGS:
        return data.view(np.dtype(kind).newbyteorder("<" if byte_order == "little" else ">"))
    first, middle, last = data.reshape(-1, 3).astype(np.uint16).T
    low, high = middle & 15, middle >> 4
    if kind == "mono12p":
        pair = first | low << 8, last << 4 | high
    elif kind == "mono12packed":
        pair = first << 4 | low, last << 4 | high
    else:
        pair = first << 4 | high, low << 8 | last
    return np.stack(pair, axis=1).ravel()
