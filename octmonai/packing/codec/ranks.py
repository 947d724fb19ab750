"""Stored values of any type as small integers in the same order, and back, bit for bit."""

import math

import numpy as np

from octmonai._kernels.lanes import kernel
from octmonai.packing.codec.stream import Stream

_MOST_STEPS = 2**18  # the predictor's sums hold no more


def to_ranks(values: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """The int32 ranks, and the parts of a stream that say which value each stands for.

    Integers count their common steps from the least. Anything else, such as volts, is numbered
    in a list of the values that occur, which for a converter's output is short.
    """
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    if values.dtype.kind != "f" and values.dtype.itemsize <= 4:
        low, high = int(values.min()), int(values.max())
        step = _common_step(values.reshape(-1), low) if high > low else 1
        if high - low <= step * _MOST_STEPS:
            if step == 1 and values.dtype.itemsize < 4:
                ranks = np.subtract(values, low, dtype=np.int32)
            else:
                ranks = ((values.astype(np.int64) - low) // step).astype(np.int32)
            return ranks, [np.array([0, low, step], "<i8")]
    keys, places = np.unique(_to_keys(values), return_inverse=True)
    gaps = np.diff(keys, prepend=np.uint64(0)).astype("<u8").view(np.uint8).reshape(-1, 8)
    ranks = places.reshape(values.shape).astype(np.int32)
    return ranks, [np.array([len(keys), 0, 0], "<i8"), *gaps.T]


def from_ranks(ranks: np.ndarray, stream: Stream, dtype: np.dtype) -> np.ndarray:
    listed, low, step = stream.take("<i8", 3).tolist()
    if not listed:
        if step == 1 and dtype.itemsize < 4:
            return np.add(ranks, np.int64(low).astype(np.int32), out=ranks).astype(dtype)
        return (ranks * np.int64(step) + low).astype(dtype)
    gaps = stream.take(np.uint8, 8 * listed).reshape(8, listed).T.copy().view("<u8")
    values = _from_keys(np.cumsum(gaps, dtype=np.uint64), dtype.newbyteorder("="))
    return values.take(ranks, mode="clip").astype(dtype)


def _to_keys(values: np.ndarray) -> np.ndarray:
    """The values' bits as unsigned integers that sort as they do. NaN and -0 keep theirs."""
    bits = values.view(f"u{values.dtype.itemsize}")
    sign = bits.dtype.type(1 << (8 * bits.itemsize - 1))
    if values.dtype.kind == "f":
        return np.where(bits & sign, ~bits, bits | sign)
    return bits ^ sign if values.dtype.kind == "i" else bits


def _from_keys(keys: np.ndarray, dtype: np.dtype) -> np.ndarray:
    bits = keys.astype(f"u{dtype.itemsize}")
    sign = bits.dtype.type(1 << (8 * bits.itemsize - 1))
    if dtype.kind == "f":
        return np.where(bits & sign, bits ^ sign, ~bits).view(dtype)
    return (bits ^ sign if dtype.kind == "i" else bits).view(dtype)


@kernel
def _common_step(values: np.ndarray, low: int) -> int:
    step = 0
    for value in values:
        if step == 0 or (value - low) % step:
            step = math.gcd(step, np.int64(value) - low)
            if step == 1:
                break
    return step
