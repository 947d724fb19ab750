"""One channel of a B-scan to a chosen step, with its error spread almost evenly over all depths."""

from collections.abc import Callable
from functools import partial

import numpy as np

from octmonai._kernels.lanes import kernel
from octmonai.packing.codec import lapped
from octmonai.packing.codec.contexts import decode_table, encode_table
from octmonai.packing.codec.lapped import BLOCK
from octmonai.packing.codec.lossless import decode_lossless, encode_lossless
from octmonai.packing.codec.stream import Stream
from octmonai.scanner import Scanner
from octmonai.scanner.layout import code_scale
from octmonai.signal.background import mean_aline
from octmonai.signal.decoding import decode
from octmonai.signal.gridding import window_weights

_COARSEST = 5  # times the finest step, so that another window or crop still finds a fringe
_ROUNDING = 0.44  # below a half: a smaller number is worth a little more error
_MEAN_STEP = np.float32(0.5)  # of the others': every A-line shares the mean's error
_FLOAT = np.dtype(np.float32)


def lossy_encoder(layout: Scanner) -> Callable[[float], Callable[[np.ndarray], list[np.ndarray]]]:
    """From a step, in octaves above one code, to the encoder of this scanner's stored values."""
    zero, code = code_scale(layout)
    steps, scanner = code * _relative_steps(layout), layout.decoded()
    every_line = layout.without("keep_alines", "bidirectional")

    def encode(values: np.ndarray, octave: float) -> list[np.ndarray]:
        if values.dtype.kind == "f":  # what the profile crops away has not been checked
            values = np.nan_to_num(values.astype(float)).clip(zero, zero + code * 2**layout.bits)
        elif layout.shift and not layout.full_scale:
            values = values >> layout.shift << layout.shift
        # A saturated A-line is left out of the background only while it is exactly at the top.
        invalid = mean_aline(decode(values[None], every_line)[0], scanner)[1]
        if layout.full_scale and invalid.any():
            values = values.astype(_FLOAT)
            values[invalid] = np.nextafter(values[invalid], np.inf)  # lest rounding took it below
        return encode_lossy(values, steps * 2**octave, invalid)

    return lambda octave: partial(encode, octave=octave)


def _relative_steps(scanner: Scanner) -> np.ndarray:
    """Each block's step over the finest. What the window weakens can be stored more coarsely."""
    weights = np.zeros(-(-scanner.samples // BLOCK) * BLOCK)
    weights[slice(*scanner.crop or [scanner.samples])] = window_weights(scanner.decoded())
    power = (weights**2).reshape(-1, BLOCK).mean(axis=1)
    return np.maximum(power / power.max(), _COARSEST**-2) ** -0.5


def encode_lossy(values: np.ndarray, steps: np.ndarray, exact: np.ndarray) -> list[np.ndarray]:
    """The parts of a stream that hold finite `values`, axes (aline, sample), to `steps`.

    The A-lines in the mask `exact` are kept as they are, and out of the others' mean.
    """
    parts = [np.array([values.min(), values.max()], "<f4"), steps.astype("<f4"), np.packbits(exact)]
    if exact.any():
        parts += encode_lossless(values[exact].astype(_FLOAT))
        values = values[~exact]
    samples, sizes = values.shape[1], _sizes(steps)
    lines = np.empty((len(values), len(sizes)), _FLOAT)
    lines[:, :samples] = values
    lines[:, samples:] = lines[:, samples - 1 : samples]
    lapped.forward(lines)
    mean = _quantise(lines.mean(axis=0)[None], 0 * sizes, _MEAN_STEP * sizes, 0.5)
    table = _quantise(lines, _mean_of(mean, sizes), sizes, _ROUNDING)
    return [*parts, *encode_table(mean, 0, False), *encode_table(table, 3, True)]


def decode_lossy(stream: Stream, alines: int, samples: int) -> np.ndarray:
    """The float32 values, within the range of those that were encoded."""
    ends, steps = stream.take("<f4", 2), stream.take("<f4", -(-samples // BLOCK))
    if not (np.isfinite(ends).all() and (np.abs(steps) < 1e25).all()):
        raise ValueError("a B-scan's steps are no numbers")
    exact = np.unpackbits(stream.take(np.uint8, -(-alines // 8)))[:alines].astype(bool)
    count, sizes = int(exact.sum()), _sizes(steps)
    kept = decode_lossless(stream, count, samples, _FLOAT) if count else None
    mean = _mean_of(decode_table(stream, 1, len(sizes)), sizes)
    lines = decode_table(stream, alines - count, len(sizes)).astype(_FLOAT)
    lines *= sizes
    lines += mean
    lapped.inverse(lines)
    lines = np.clip(lines, *ends, out=lines)[:, :samples]
    if kept is None:
        return lines
    values = np.empty((alines, samples), _FLOAT)
    values[exact], values[~exact] = kept, lines
    return values


def _sizes(steps: np.ndarray) -> np.ndarray:
    """Each coefficient's step. The deepest is 1.6 dB finer, as errors show more in faint signal."""
    tilt = (384 - np.arange(BLOCK, dtype=_FLOAT)) / np.float32(384)
    return np.outer(steps.astype(_FLOAT), tilt).ravel()


def _mean_of(numbers: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return numbers[0].astype(_FLOAT) * (_MEAN_STEP * sizes)


@kernel
def _quantise(
    lines: np.ndarray, offset: np.ndarray, sizes: np.ndarray, rounding: float
) -> np.ndarray:
    table, scale = np.empty(lines.shape, np.int32), np.float32(1) / sizes
    up, most = np.float32(rounding), np.float32(2**30)
    for aline in range(len(lines)):
        line, numbers = lines[aline], table[aline]
        for index in range(len(line)):
            steps = (line[index] - offset[index]) * scale[index]
            numbers[index] = np.int32(np.copysign(min(abs(steps) + up, most), steps))
    return table
