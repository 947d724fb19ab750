"""Predicting each sample of an A-line from those before it, in integers that wrap at 32 bits."""

import numpy as np

from octmonai._kernels.lanes import kernel

ORDER, _SHIFT = 16, 12
_FITTED, _TILE = 16, 64  # A-lines
_RUN = 64  # samples


def fit_weights(fringes: np.ndarray) -> np.ndarray:
    """The int32 weights, in 1/4096ths, of the `ORDER` samples before one, nearest first.

    They are fitted in floating point, but then stored: the decoder never fits anything.
    """
    likeness = _autocorrelation(fringes[:: max(len(fringes) // _FITTED, 1)].astype(np.float32))
    lags = np.abs(np.arange(ORDER)[:, None] - np.arange(ORDER))
    ridge = (1e-5 * likeness[0] + 1e-9) * np.eye(ORDER)
    weights = np.linalg.solve(likeness[lags] + ridge, likeness[1:])
    return (weights * 2**_SHIFT).round().clip(-(2**20), 2**20).astype(np.int32)


@kernel
def _autocorrelation(lines: np.ndarray) -> np.ndarray:
    """Of each A-line over its own power, so that an invalid one counts no more than another."""
    total, samples = np.zeros(ORDER + 1), lines.shape[1]
    for aline in range(len(lines)):
        line = lines[aline]
        power = np.dot(line, line) + 1e-9
        for lag in range(min(ORDER + 1, samples)):
            total[lag] += np.dot(line[lag:], line[: samples - lag]) / power
    return total


@kernel
def subtract_prediction(fringes: np.ndarray, weights: np.ndarray) -> None:
    alines, samples = fringes.shape
    padded = np.zeros(ORDER + samples, np.int32)
    for aline in range(alines):
        line = fringes[aline]
        for sample in range(samples):
            padded[ORDER + sample] = line[sample]
        for sample in range(samples):
            total = np.int32(1 << (_SHIFT - 1))
            for tap in range(ORDER):
                total = np.int32(total + weights[ORDER - 1 - tap] * padded[sample + tap])
            line[sample] -= total >> _SHIFT


@kernel
def add_prediction(errors: np.ndarray, weights: np.ndarray) -> None:
    """Each sample waits for the one before it, so many A-lines are worked on side by side."""
    alines, samples = errors.shape
    tile = np.zeros((ORDER + _RUN, _TILE), np.int32)  # small enough for the first cache
    flat, totals = tile.reshape(-1), np.zeros(_TILE, np.int32)
    for first in range(0, alines, _TILE):
        tile[:] = 0
        for start in range(0, samples, _RUN):
            lanes, run = min(_TILE, alines - first), min(_RUN, samples - start)
            for lane in range(lanes):
                line = errors[first + lane, start:]
                for sample in range(run):
                    tile[ORDER + sample, lane] = line[sample]
            for sample in range(run):
                window = flat[sample * _TILE :]
                for lane in range(_TILE):
                    total = np.int32(1 << (_SHIFT - 1))
                    for tap in range(ORDER):
                        before = window[tap * _TILE + lane]
                        total = np.int32(total + weights[ORDER - 1 - tap] * before)
                    totals[lane] = total >> _SHIFT
                for lane in range(_TILE):
                    window[ORDER * _TILE + lane] += totals[lane]
            for lane in range(lanes):
                line = errors[first + lane, start:]
                for sample in range(run):
                    line[sample] = tile[ORDER + sample, lane]
            for index in range(ORDER * _TILE):
                flat[index] = flat[_RUN * _TILE + index]
