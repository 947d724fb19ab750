"""The robust background: two corrections to a subtracted spectrum, made after the transform.

*False reflectors.* The mean A-line holds a share of any bright reflector, so subtracting it draws
that reflector in the A-lines that have none. The B-scan is cut into stretches of A-lines. Where
most stretches are left with the same complex value at a depth, that value is subtracted too.

*Drift.* A source whose power drifts scales the background from one A-line to the next. That scale
is fitted for each A-line, and taken off at the depths where it shows.

The transform is linear, so one transform of the stretches' means tells which few depths need
either correction. All other depths stay exactly as the plain subtraction leaves them.
"""

from typing import Any

import numpy as np

from octmonai._kernels.fft import read_point
from octmonai._kernels.lanes import (
    LANES,
    inline,
    kernel,
    larger,
    load,
    scratch,
    smaller,
    store,
    transpose,
    zeros,
)
from octmonai.signal.gridding import Plan
from octmonai.signal.kernels import STRETCHES, Correction, transform_group

# A reflector that covers under half of a B-scan leaves this many stretches untouched.
CLUSTER = 6
# Two tight clusters are the stretches with and without a reflector. The majority's lies nearer to
# the mean, so a cluster's cost is its width plus this share of its distance from the mean.
DISTANCE_COST = 0.25
# An offset is subtracted if this many stretches lie within half of its size from it. Noise and
# speckle do so at about one depth in a hundred.
AGREEING = 7
# Drift is subtracted at a depth if its power is this share of all else that varies there.
VISIBLE_DRIFT = 0.1


def _sorting_network(count: int) -> tuple[tuple[int, int], ...]:
    """The pairs of places that Batcher's merge exchange compares, in order."""
    pairs = []
    for merged in (2**n for n in range(count.bit_length())):
        for gap in (merged >> n for n in range(merged.bit_length())):
            for start in range(gap % merged, count - gap, 2 * gap):
                for low in range(start, min(start + gap, count - gap)):
                    if low // (2 * merged) == (low + gap) // (2 * merged):
                        pairs.append((low, low + gap))
    return tuple((low * LANES, high * LANES) for low, high in pairs)


_SORTING = _sorting_network(STRETCHES)
_BLOCK = LANES * LANES


@kernel
def fit_drift(codes: np.ndarray, spectrum: np.ndarray, window: np.ndarray) -> np.ndarray:
    """For each A-line, the least-squares factor of `spectrum` in `codes - spectrum`."""
    alines, samples = codes.shape
    weights, whole = window * spectrum, samples // LANES * LANES
    norm = 1e-12
    for sample in range(samples):
        norm += weights[sample] * spectrum[sample]
    drift, lanes = np.empty(alines, np.float32), scratch(1)
    for aline in range(alines):
        even = odd = zeros()
        for at in range(0, whole, LANES):  # two sums in turn, so that neither waits for itself
            fringe = load(codes, aline * samples + at) - load(spectrum, at)
            even, odd = odd, even + fringe * load(weights, at)
        store(lanes, 0, even + odd)
        total = np.float32(0)
        for lane in range(LANES):
            total += lanes[lane]
        for sample in range(whole, samples):
            total += (codes[aline, sample] - spectrum[sample]) * weights[sample]
        drift[aline] = total / norm
    return drift


@kernel
def find_correction(
    means: np.ndarray,
    spectrum: np.ndarray,
    drift: np.ndarray,
    valid: np.ndarray,
    with_offsets: bool,
    gain: np.ndarray,
    plan: Plan,
) -> Correction:
    """`means` has a row for each stretch of the `valid` A-lines, and then twice the spectrum."""
    fringes, work = scratch(len(spectrum) + LANES), scratch(2 * len(plan.twiddles))
    transform_group(means, 0, spectrum, gain, plan, fringes, work)
    own = drift[valid]
    scales = np.empty(STRETCHES, np.float32)
    for at in range(STRETCHES):
        scales[at] = own[at * len(own) // STRETCHES : (at + 1) * len(own) // STRETCHES].mean()
    # A mean of n A-lines has 1/n of their noise power.
    threshold = VISIBLE_DRIFT * len(own) / STRETCHES / max((own * own).mean(), 1e-30)

    depths = len(plan.depth_points)
    points, terms = np.empty(depths, np.intp), np.empty((depths, 4), np.float32)
    block, real, imag = scratch(2 * LANES), scratch(LANES), scratch(LANES)
    found, count = scratch(5), 0
    for first in range(0, depths, LANES):  # from here on, each lane is one depth
        for lane in range(LANES):
            parts = read_point(work, plan.depth_points[min(first + lane, depths - 1)])
            store(block, lane * LANES, parts[0])
            store(block, _BLOCK + lane * LANES, parts[1])
        transpose(block, real, 0)
        transpose(block[_BLOCK:], imag, 0)
        shape = _subtract_drift(real, imag, scales, np.float32(threshold))
        offset = _shared_offset(real, imag, block) if with_offsets else (zeros(), zeros())
        size = zeros()
        for at, part in enumerate((offset[0], offset[1], shape[0], shape[1])):
            store(found, at * LANES, part)
            size = size + part * part
        store(found, 4 * LANES, size)
        for lane in range(min(LANES, depths - first)):
            if found[4 * LANES + lane] > 0:
                points[count] = plan.depth_points[first + lane]
                for at in range(4):
                    terms[count, at] = found[at * LANES + lane]
                count += 1
    return Correction(points[:count], terms[:count], drift * valid)


@inline
def _positive(values: Any) -> Any:
    """1 where the values are above 0, and else 0."""
    return smaller(larger(values * 1e30 * 1e30, 0), 1)


@inline
def _subtract_drift(
    real: np.ndarray, imag: np.ndarray, scales: np.ndarray, threshold: Any
) -> tuple[Any, Any]:
    """Take the drift off the stretches where it shows. Returns the spectrum's transform there."""
    shape_real, shape_imag = load(real, STRETCHES * LANES), load(imag, STRETCHES * LANES)
    sum_real = sum_imag = power = zeros()
    for at in range(STRETCHES):
        x = load(real, at * LANES) - shape_real * scales[at]
        y = load(imag, at * LANES) - shape_imag * scales[at]
        sum_real, sum_imag, power = sum_real + x, sum_imag + y, power + x * x + y * y
    variance = (power - (sum_real * sum_real + sum_imag * sum_imag) / STRETCHES) / STRETCHES
    shows = _positive(shape_real * shape_real + shape_imag * shape_imag - variance * threshold)
    shape_real, shape_imag = shape_real * shows, shape_imag * shows
    for at in range(STRETCHES):
        store(real, at * LANES, load(real, at * LANES) - shape_real * scales[at])
        store(imag, at * LANES, load(imag, at * LANES) - shape_imag * scales[at])
    return shape_real, shape_imag


@inline
def _shared_offset(real: np.ndarray, imag: np.ndarray, room: np.ndarray) -> tuple[Any, Any]:
    """The value that most stretches have, or 0 where there is none."""
    x, y = _cluster_centre(real, room), _cluster_centre(imag, room)
    reach, near = (x * x + y * y) / 4, zeros()
    for at in range(STRETCHES):
        dx, dy = load(real, at * LANES) - x, load(imag, at * LANES) - y
        near = near + _positive(reach - dx * dx - dy * dy)
    agreed = _positive(near - (AGREEING - 0.5))
    return x * agreed, y * agreed


@inline
def _cluster_centre(values: np.ndarray, room: np.ndarray) -> Any:
    """The middle of the cheapest run of `CLUSTER` among the sorted values."""
    for at in range(STRETCHES):
        store(room, at * LANES, load(values, at * LANES))
    for low, high in _SORTING:
        a, b = load(room, low), load(room, high)
        store(room, low, smaller(a, b))
        store(room, high, larger(a, b))
    best, least = zeros(), zeros() + 1e30
    for first in range(STRETCHES - CLUSTER + 1):
        middle = (first + CLUSTER // 2) * LANES
        centre = (load(room, middle - LANES) + load(room, middle)) / 2
        width = load(room, (first + CLUSTER - 1) * LANES) - load(room, first * LANES)
        cost = width + larger(centre, 0 - centre) * DISTANCE_COST
        better = _positive(least - cost)
        best, least = best * (1 - better) + centre * better, smaller(least, cost)
    return best
