"""Compiled loops over one B-scan of contiguous uint16 or float32 codes, axes (aline, sample).

A B-scan has at least 16 A-lines and 16 samples. The last group of 16 overlaps the one before it.
"""

from typing import Any

import numpy as np

from octmonai.signal.fft import read_point, transform, write_four
from octmonai.signal.gridding import Plan
from octmonai.signal.lanes import (
    LANES,
    decibels,
    inline,
    kernel,
    load,
    scratch,
    store,
    transpose,
    zeros,
)

_RUN = 8


@kernel
def survey(codes: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's sum, and each A-line's count of codes at `top`."""
    alines, samples = codes.shape
    sums, saturated = np.zeros(samples), np.zeros(alines, np.int32)
    limit, recent = codes.dtype.type(top), np.zeros(samples, np.float32)
    for aline in range(alines):
        line, count = codes[aline], np.int32(0)
        for sample in range(samples):
            code = line[sample]
            recent[sample] += np.float32(code)
            count = np.int32(count + (code == limit))
        saturated[aline] = count
        if aline % 64 == 63 or aline == alines - 1:  # before float32 would round whole codes
            sums += recent
            recent[:] = 0
    return sums, saturated


@inline
def _gridded(fringes: np.ndarray, plan: Plan, point: int) -> tuple[Any, Any]:
    real = imag = zeros()
    for tap in range(plan.first_tap[np.uintp(point)], plan.first_tap[np.uintp(point + 1)]):
        fringe, weight = load(fringes, plan.tap_pixels[tap] * LANES), plan.tap_weights[tap]
        real, imag = real + fringe * weight.real, imag + fringe * weight.imag
    return real, imag


@kernel
def transform_group(
    codes: np.ndarray,
    first: int,
    background: np.ndarray,
    gain: np.ndarray,
    plan: Plan,
    fringes: np.ndarray,
    work: np.ndarray,
) -> None:
    """Leave in `work` the transform of `(codes - background) * gain`, for 16 A-lines."""
    samples = codes.shape[1]
    block = fringes[samples * LANES :]
    for group in range(0, samples, LANES):
        start = min(group, samples - LANES)
        offset, scale = load(background, start), load(gain, start)
        for lane in range(LANES):
            line = load(codes, (first + lane) * samples + start)
            store(block, lane * LANES, (line - offset) * scale)
        transpose(block, fringes, start * LANES)
    # Gridding feeds the first pass directly, which saves a trip through the cache.
    span = len(plan.twiddles) // 4
    for at in range(span):
        points = (
            _gridded(fringes, plan, at),
            _gridded(fringes, plan, at + span),
            _gridded(fringes, plan, at + 2 * span),
            _gridded(fringes, plan, at + 3 * span),
        )
        write_four(work, at, span, points, plan.twiddles, np.uintp(at))
    transform(work, plan.passes[1:], plan.twiddles)


@kernel
def image_db(
    codes: np.ndarray,
    background: np.ndarray,
    gain: np.ndarray,
    plan: Plan,
    floor: float,
    image: np.ndarray,
) -> None:
    """Fill the contiguous `image`, axes (depth, aline), with 10 log10(power + floor)."""
    alines, samples = codes.shape
    fringes, work = scratch(samples + LANES), scratch(2 * len(plan.twiddles))
    points, gains = plan.depth_points, plan.depth_gains
    # Groups wait here, so that each row of the image is written in runs of several cache lines.
    waiting, run = scratch(_RUN * len(points)), _RUN * LANES
    for start in range(0, alines, run):
        groups = range(start, min(start + run, alines), LANES)
        for slot, group in enumerate(groups):
            transform_group(
                codes, min(group, alines - LANES), background, gain, plan, fringes, work
            )
            for depth in range(len(points)):
                real, imag = read_point(work, points[depth])
                power = (real * real + imag * imag) * (gains[depth] * gains[depth])
                store(waiting, (slot * len(points) + depth) * LANES, decibels(power + floor))
        for depth in range(len(points)):
            for slot, group in enumerate(groups):
                levels = load(waiting, (slot * len(points) + depth) * LANES)
                store(image, depth * alines + min(group, alines - LANES), levels)


@kernel
def image_field(
    codes: np.ndarray, background: np.ndarray, gain: np.ndarray, plan: Plan, parts: np.ndarray
) -> None:
    """Fill the contiguous `parts`, axes (real or imaginary, depth, aline), with the field."""
    alines, samples = codes.shape
    fringes, work = scratch(samples + LANES), scratch(2 * len(plan.twiddles))
    points, gains = plan.depth_points, plan.depth_gains
    for group in range(0, alines, LANES):
        first = min(group, alines - LANES)
        transform_group(codes, first, background, gain, plan, fringes, work)
        for depth in range(len(points)):
            real, imag = read_point(work, points[depth])
            store(parts, depth * alines + first, real * gains[depth])
            store(parts, (len(points) + depth) * alines + first, imag * gains[depth])
