"""A likely layout for a headerless file, from the way that its spectra repeat."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.fft

from octmonai.errors import InputError
from octmonai.io.fringes.headerless import PACKINGS, stored_bytes, unpack

_PROBE_BYTES = 3 * 2**20
_SHORTEST, _LONGEST = 100, 16384
_KINDS = [(kind, order) for kind in ("uint16", "int16", "float32") for order in ("little", "big")]
_KINDS += [(kind, "little") for kind in ("uint8", "int8", "float64", *PACKINGS)]


def guess_layout(path: Path) -> dict[str, Any]:
    """Profile keys: the reading of the bytes in which each A-line is most like the one before."""
    size = path.stat().st_size
    length = min(size, _PROBE_BYTES) // 24 * 24
    data = np.fromfile(path, np.uint8, length, offset=size - length)  # the end has no header
    readings = []
    for kind, order in _KINDS:
        with np.errstate(all="ignore"):
            values = unpack(data, kind, order).astype(float)
        if len(values) > 4 * _SHORTEST and _is_plausible(values, kind):
            readings.append((*_period(values), kind, order))
    if not readings or (best := min(r[0] for r in readings)) > 0.6:
        raise InputError(
            f"{path} shows no repeating spectrum, so its layout cannot be guessed. Write samples, "
            "dtype and alines in a scanner profile."
        )
    # Of readings that are about as good, such as uint16 and int16, the first is the usual one.
    _, samples, kind, order = next(r for r in readings if r[0] <= 1.05 * best)
    lines, header = divmod(size, stored_bytes(samples, kind))
    alines = min(lines, 2048)
    alines = next(n for n in range(alines, 0, -1) if lines % n == 0)
    keys = {"samples": samples, "dtype": kind, "alines": alines if alines > 8 else lines}
    return (
        keys
        | ({"byte_order": order} if order == "big" else {})
        | ({"header_bytes": header} if header else {})
    )


def _is_plausible(values: np.ndarray, kind: str) -> bool:
    """Rules out readings that only interleave the bytes of several values, or split one up."""
    if not (np.abs(values) < 1e12).all() or (typical := np.median(np.abs(values))) < 1e-12 * (
        kind[0] == "f"
    ):
        return False
    if kind[0] == "f" and np.abs(values).max() > 1e4 * typical:
        return False
    steps = [np.abs(values[lag:] - values[:-lag]).mean() for lag in (1, 2, 3, 4)]
    if kind.endswith("16"):
        # Two 8-bit samples read as one word have two bytes that are alike.
        high, low = np.divmod(values % 65536, 256)
        if high.std() and low.std() and np.corrcoef(high, low)[0, 1] > 0.7:
            return False
    return bool(values.std() > 0 and steps[0] < 3 * min(steps[1:]) + 1e-30)


def _period(values: np.ndarray) -> tuple[float, int]:
    """How much of the variance is left between one A-line and the next, and their length."""
    x = (values - values.mean()) / values.std()
    longest = min(_LONGEST, len(x) // 3)
    size = scipy.fft.next_fast_len(len(x) + longest, real=True)
    likeness = scipy.fft.irfft(np.abs(scipy.fft.rfft(x, size)) ** 2, size)[:longest]
    unlike = 1 - likeness / (len(x) - np.arange(longest))
    # A smooth spectrum is like itself nearby, so look only past the lag at which that has ended.
    unlike[: max(_SHORTEST, int(np.argmax(unlike > 0.9)))] = np.inf
    least = max(float(unlike.min()), 0)
    rough = int(np.argmax(unlike <= least + 0.1 * (1 - least)))

    def left_after_folding(period: int) -> float:
        return float(
            x[: min(len(x) // period, 256) * period].reshape(-1, period).var(axis=0).mean()
        )

    # Folding many A-lines onto each other magnifies an error of one sample.
    candidates = range(rough, min(int(1.12 * rough) + 2, longest))
    period = min(candidates, key=left_after_folding, default=rough)
    return max(float(unlike[period]), 0), period
