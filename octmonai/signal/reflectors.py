"""Keeping faint reflectors that the restorer would smooth away.

The estimate with the least squared error draws a speck that is probably noise as empty space. So
wherever that estimate lies far under the quantiser's noise, it is shaded by the measured power:
noise leaves a grain of about 1 dB, and a lone reflector that stood out before still does. A long
line is left alone, since the restorer had evidence enough there, and removes only ghosts.
"""

from typing import Any

import numpy as np

from octmonai._kernels.lanes import (
    LANES,
    exponential,
    inline,
    kernel,
    larger,
    load,
    smaller,
    store,
    zeros,
)
from octmonai.signal.evidence import DETECTION, EXCESS, NEPERS_PER_DB
from octmonai.signal.smoothing import window_mean

# A ratio is the measured power in three A-lines, over that of the noise there.
_SLOPE_DB, _CURVE_DB, _MOST_DB = 0.8, 0.3, 12  # of the shading against the ratio
_NOISE_VARIANCE = 0.4  # of the ratio
_UNDER_DB = (5, 13)  # the shading fades in as the estimate falls this far under the noise
_ASIDE, _LINE = 4, (1.3, 1.8)  # and out as the ratio so many A-lines to both sides rises to this
_MOST_NOISE = 3  # a power beyond so many times the B-scan's noise is not taken for noise


def keep_faint_reflectors(output: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    """The restorer's `output` (2, depth, aline) for this `evidence`, changed in place if it is
    contiguous float32."""
    output = np.require(output, np.float32, ["C", "W"])
    blocks = np.ascontiguousarray(evidence.transpose(1, 2, 0), np.float32)
    if output.shape[1:] != (2 * len(blocks), 2 * blocks.shape[1]):
        raise ValueError(f"an output of shape {output.shape} is not from this evidence")
    noise_db = 4 * float(evidence[EXCESS, 0, 0]) / NEPERS_PER_DB
    ratios, gates = _measure(output[0], blocks, noise_db)
    _shade(output[0], ratios, gates, window_mean(ratios, (5, 3)))
    return output


@inline
def _ramp(values: Any, ends: Any) -> Any:
    return smaller(larger((values - ends[0]) * (1 / (ends[1] - ends[0])), 0), 1)


@kernel
def _measure(level: np.ndarray, blocks: np.ndarray, noise_db: float) -> tuple[Any, Any]:
    """Each pixel's ratio, and how far to shade it. Their rows are padded to whole lanes."""
    depths, alines = level.shape
    width = -(-alines // LANES) * LANES
    ratios, gates = np.empty((depths, width), np.float32), np.empty((depths, width), np.float32)
    # Each A-line and each depth has its own noise. A few usual pixels steady both estimates.
    sums, counts = np.full(width, 30, np.float32), np.full(width, 30, np.float32)
    seen, line = np.zeros(width + LANES, np.float32), np.empty(width + LANES, np.float32)
    levels = np.full(width, 1e3, np.float32)
    for depth in range(depths):
        source, channel, own = blocks[depth // 2], DETECTION + depth % 2 * 2, level[depth]
        for block in range(alines // 2):
            seen[2 * block + 1] = source[block, channel]
            seen[2 * block + 2] = source[block, channel + 1]
        seen[0], seen[alines + 1] = seen[1], seen[alines]
        for aline in range(alines):
            levels[aline] = own[aline]
        for at in range(0, len(line), LANES):
            store(line, at, exponential(2 * load(seen, at), 0, 20) - 1)
        for at in range(0, width, LANES):
            power = (load(line, at) + load(line, at + 1) + load(line, at + 2)) * (1 / 3)
            gate = _ramp(noise_db - load(levels, at), _UNDER_DB)
            store(ratios, depth * width + at, power)
            store(gates, depth * width + at, gate)
            store(sums, at, load(sums, at) + gate * smaller(power, _MOST_NOISE))
            store(counts, at, load(counts, at) + gate)
    scales = counts / sums
    for start in range(0, ratios.size, width):
        total = count = zeros()
        for at in range(0, width, LANES):
            gate, power = load(gates, start + at), smaller(load(ratios, start + at), _MOST_NOISE)
            total, count = total + gate * power * load(scales, at), count + gate
        store(line, 0, total)
        store(line, LANES, count)
        scale = (line[LANES : 2 * LANES].sum() + 3) / (line[:LANES].sum() + 3)
        for at in range(0, width, LANES):
            store(ratios, start + at, load(ratios, start + at) * load(scales, at) * scale)
    return ratios, gates


@kernel
def _shade(level: np.ndarray, ratios: np.ndarray, gates: np.ndarray, around: np.ndarray) -> None:
    alines, width = level.shape[1], ratios.shape[1]
    sides, changes = np.full(width + 2 * _ASIDE, 1e3, np.float32), np.empty(width, np.float32)
    for depth in range(len(level)):
        own, means = level[depth], around[depth]
        for aline in range(alines):
            sides[_ASIDE + aline] = means[aline]
        for at in range(0, width, LANES):
            ratio, gate = load(ratios, depth * width + at), load(gates, depth * width + at)
            change = (ratio - 1) * (ratio * _CURVE_DB + _SLOPE_DB) - _CURVE_DB * _NOISE_VARIANCE
            line = _ramp(smaller(load(sides, at), load(sides, at + 2 * _ASIDE)), _LINE)
            store(changes, at, smaller(change, _MOST_DB) * gate * (1 - line))
        for aline in range(alines):
            own[aline] += changes[aline]
