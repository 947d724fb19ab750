"""One channel of a B-scan, bit for bit: what is left after its mean A-line and a prediction."""

import numpy as np

from octmonai.packing.codec.contexts import decode_table, encode_table
from octmonai.packing.codec.prediction import (
    ORDER,
    add_prediction,
    fit_weights,
    subtract_prediction,
)
from octmonai.packing.codec.ranks import from_ranks, to_ranks
from octmonai.packing.codec.stream import Stream

_STILL = 0.5  # steps: a fringe fainter than this mostly shows which pixels lie near a threshold


def encode_lossless(values: np.ndarray) -> list[np.ndarray]:
    """The parts of a stream that hold `values`, axes (aline, sample), of any real type."""
    table, legend = to_ranks(values)
    halves = (2 * table.sum(axis=0, dtype=np.int64) // len(table)).astype(np.int32)
    table -= (halves + 1) >> 1
    still = bool(np.abs(table[:: len(table) // 8 + 1]).mean() < _STILL)
    weights = fit_weights(table)
    subtract_prediction(table, weights)
    table *= _signs(halves)
    return [
        weights.astype("<i4"),
        *encode_table(np.diff(halves, prepend=np.int32(0))[None], 0, False),
        *encode_table(table, 4, not still),
        *legend,
    ]


def decode_lossless(stream: Stream, alines: int, samples: int, dtype: np.dtype) -> np.ndarray:
    weights = stream.take("<i4", ORDER)
    halves = np.cumsum(decode_table(stream, 1, samples), dtype=np.int32)
    table = decode_table(stream, alines, samples)
    table *= _signs(halves)
    add_prediction(table, weights)
    table += (halves + 1) >> 1
    return from_ranks(table, stream, dtype)


def _signs(halves: np.ndarray) -> np.ndarray:
    """With few bits a pixel only ever leaves its code toward its mean: make that way negative."""
    return 2 * (halves & 1) - 1
