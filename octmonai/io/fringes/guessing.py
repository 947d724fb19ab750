"""A likely layout for a headerless file, from the way that its spectra repeat."""

from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import InputError
from octmonai.io.fringes.headerless import PACKINGS, stored_bytes, unpack
from octmonai.signal.spectra import LONGEST, SHORTEST

_GLANCE, _LOOK = 2**17, 2**20  # values, with room for the longest lag
_KINDS = [(kind, order) for kind in ("uint16", "int16", "float32") for order in ("little", "big")]
_KINDS += [(kind, "little") for kind in ("uint8", "int8", "float64", *PACKINGS)]


def guess_layout(path: Path) -> dict[str, Any]:
    """Profile keys: the reading of the bytes in which each A-line is most like the one before."""
    size = path.stat().st_size
    glanced = [(_unlikeness(_values(path, *kind, _GLANCE)).min(), kind) for kind in _KINDS]
    best = min(least for least, _ in glanced)
    kinds = [kind for least, kind in glanced if least < min(best + 0.3, 0.9)]
    curves = {kind: _unlikeness(_values(path, *kind, _LOOK)) for kind in kinds}
    if (best := min((curve.min() for curve in curves.values()), default=1)) > 0.6:
        raise InputError(
            f"{path} is of no known format and shows no repeating spectrum, so its layout cannot "
            "be guessed. If it holds fringes, write samples, dtype and alines in a scanner profile."
        )
    # Of readings that are about as good, such as uint16 and int16, the first is the usual one.
    kind, order = next(kind for kind in kinds if curves[kind].min() <= 1.3 * best)
    samples = _period(_values(path, kind, order, _LOOK), curves[kind, order])
    lines, header = divmod(size, stored_bytes(samples, kind))
    alines = min(lines, 2048)
    alines = next(n for n in range(alines, 0, -1) if lines % n == 0)
    keys = {"samples": samples, "dtype": kind, "alines": alines if alines > 8 else lines}
    unusual = {"byte_order": order * (order == "big"), "header_bytes": header}
    return keys | {key: value for key, value in unusual.items() if value}


def _values(path: Path, kind: str, order: str, count: int) -> np.ndarray:
    """The last values, where no header is, as standard scores. Empty if they are implausible."""
    size = path.stat().st_size
    length = min(size, stored_bytes(count - LONGEST, kind)) // 24 * 24
    data = np.fromfile(path, np.uint8, length, offset=size - length)
    with np.errstate(all="ignore"):
        values = unpack(data, kind, order).astype(float)
        if len(values) <= 4 * SHORTEST or not _is_plausible(values[-_GLANCE:], kind):
            return np.empty(0, np.float32)
        return np.nan_to_num((values - values.mean()) / values.std()).astype(np.float32)


def _is_plausible(values: np.ndarray, kind: str) -> bool:
    """Rules out readings that only interleave the bytes of several values, or split one up."""
    if kind.startswith("float"):
        sizes = np.abs(values)
        if not (sizes < 1e12).all() or np.median(sizes) < max(1e-12, sizes.max() / 1e4):
            return False
    steps = [np.abs(values[lag:] - values[:-lag]).mean() for lag in (1, 2, 3, 4, 8)]
    if kind.endswith("16"):
        # Two 8-bit samples read as one word have two bytes that are alike.
        high, low = np.divmod(values.astype(np.int32).astype(np.uint16), 256)
        if high.std() and low.std() and np.corrcoef(high, low)[0, 1] > 0.7:
            return False
    return bool(values.std() > 0 and steps[0] < 3 * min(steps[1:]) + 1e-30)


def _unlikeness(values: np.ndarray) -> np.ndarray:
    """For each lag that could be an A-line's length, the share of the variance that it leaves."""
    if not len(values):
        return np.array([np.inf])
    longest = min(LONGEST, len(values) // 3)
    spectrum = np.fft.rfft(values, 1 << (len(values) + longest - 1).bit_length())
    likeness = np.fft.irfft(np.abs(spectrum) ** 2)[:longest]
    unlike = np.maximum(1 - likeness / (len(values) - np.arange(longest)), 0)
    # A smooth spectrum is like itself nearby, so look only past the lag at which that has ended.
    unlike[: max(SHORTEST, int(np.argmax(unlike > 0.9)))] = np.inf
    return unlike


def _period(values: np.ndarray, unlike: np.ndarray) -> int:
    """The length of an A-line. Folding many onto each other magnifies an error of one sample."""

    def left_after_folding(period: int) -> float:
        folded = values[: min(len(values) // period, 256) * period]
        mean = folded.reshape(-1, period).mean(axis=0)
        return float(folded @ folded / len(folded) - mean @ mean / period)

    rough = int(np.argmax(unlike <= 0.9 * unlike.min() + 0.1))
    return min(range(rough, min(int(1.12 * rough) + 2, len(unlike))), key=left_after_folding)
