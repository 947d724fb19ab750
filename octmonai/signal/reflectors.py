"""Keeping faint reflectors that the restorer would smooth away.

The estimate with the least squared error draws a speck that is probably noise as empty space. So
wherever that estimate lies far under the quantiser's noise, it is shaded by the measured power:
noise leaves a grain of about 1 dB, and whatever stood out before still does.
"""

import numpy as np

from octmonai._kernels.lanes import (
    LANES,
    exponential,
    kernel,
    larger,
    load,
    smaller,
    store,
    zeros,
)
from octmonai.signal.evidence import DETECTION, EXCESS, NEPERS_PER_DB

_UNDER_DB = (5, 13)  # the shading fades in as the estimate falls this far under the noise
_SLOPE_DB, _CURVE_DB, _MOST_DB = 0.8, 0.3, 12  # against the power over that of the noise there
_NOISE_VARIANCE = 0.4  # of that ratio, in three A-lines


def keep_faint_reflectors(output: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """The restorer's `output` (2, depth, aline) for this `evidence`, changed in place if it is
    contiguous float32."""
    output = np.require(output, np.float32, "CW")
    noise_db = 4 * float(evidence[EXCESS, 0, 0]) / NEPERS_PER_DB
    _shade(output[0], np.ascontiguousarray(evidence.transpose(1, 2, 0), np.float32), noise_db)
    return output


@kernel
def _shade(level: np.ndarray, blocks: np.ndarray, noise_db: float) -> None:
    depths, alines = level.shape
    width = -(-alines // LANES) * LANES
    powers, gates = np.empty((depths, width), np.float32), np.empty((depths, width), np.float32)
    # Each A-line and each depth has its own noise. A few usual pixels steady both estimates.
    sums, counts = np.full(width, 30, np.float32), np.full(width, 30, np.float32)
    line, levels = np.zeros(width + 2 * LANES, np.float32), np.full(width, 1e3, np.float32)
    start, ramp = np.float32(noise_db - _UNDER_DB[0]), 1 / (_UNDER_DB[1] - _UNDER_DB[0])
    for depth in range(depths):
        source, channel, own = blocks[depth // 2], DETECTION + depth % 2 * 2, level[depth]
        for block in range(alines // 2):
            line[2 * block + 1] = source[block, channel]
            line[2 * block + 2] = source[block, channel + 1]
        line[0], line[alines + 1] = line[1], line[alines]
        for aline in range(alines):
            levels[aline] = own[aline]
        for at in range(0, alines + 2, LANES):
            store(line, at, exponential(2 * load(line, at), 0, 20) - 1)
        for at in range(0, width, LANES):
            power = (load(line, at) + load(line, at + 1) + load(line, at + 2)) * (1 / 3)
            gate = smaller(larger((start - load(levels, at)) * ramp, 0), 1)
            store(powers, depth * width + at, power)
            store(gates, depth * width + at, gate)
            store(sums, at, load(sums, at) + gate * power)
            store(counts, at, load(counts, at) + gate)
    scales = counts / sums
    for depth in range(depths):
        total = count = zeros()
        for at in range(0, width, LANES):
            gate = load(gates, depth * width + at)
            total = total + gate * load(powers, depth * width + at) * load(scales, at)
            count = count + gate
        store(line, 0, total)
        store(line, LANES, count)
        scale = (line[LANES : 2 * LANES].sum() + 3) / (line[:LANES].sum() + 3)
        for at in range(0, width, LANES):
            ratio = load(powers, depth * width + at) * load(scales, at) * scale
            change = (ratio - 1) * (ratio * _CURVE_DB + _SLOPE_DB) - _CURVE_DB * _NOISE_VARIANCE
            store(levels, at, smaller(change, _MOST_DB) * load(gates, depth * width + at))
        own = level[depth]
        for aline in range(alines):
            own[aline] += levels[aline]
