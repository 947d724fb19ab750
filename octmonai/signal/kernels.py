"""Compiled loops over one B-scan of contiguous uint16 or float32 codes, axes (aline, sample).

A B-scan has at least 16 A-lines and 16 samples. The last group of 16 overlaps the one before it.
"""

from typing import Any, NamedTuple

import numpy as np

from octmonai._kernels.fft import read_point, transform, write_four, write_point
from octmonai._kernels.lanes import (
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
from octmonai.signal.gridding import Plan

_RUN = 8
STRETCHES = LANES - 1  # runs of A-lines that a B-scan is cut into; the last lane is for a spectrum


class Correction(NamedTuple):
    """At a few of the FFT's points, `offset + drift * shape` is taken from each A-line."""

    points: np.ndarray
    terms: np.ndarray  # for each point, the real and imaginary parts of the offset and the shape
    drift: np.ndarray  # for each A-line


NO_CORRECTION = Correction(np.empty(0, np.intp), np.empty((0, 4), "f4"), np.empty(0, "f4"))


@kernel
def survey(codes: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean A-line, that of each stretch and a spare row, and each A-line's count of `top`."""
    alines, samples = codes.shape
    means, top_codes = np.zeros((LANES, samples), np.float32), np.empty(alines, np.int32)
    # Summed as differences from the first A-line, which stay small enough for float32.
    origin, limit, total = codes[0].astype(np.float32), codes.dtype.type(top), np.zeros(samples)
    for stretch in range(STRETCHES):
        first, end = stretch * alines // STRETCHES, (stretch + 1) * alines // STRETCHES
        sums = means[stretch]
        for aline in range(first, end):
            line, count = codes[aline], np.int32(0)
            for sample in range(samples):
                code = line[sample]
                sums[sample] += np.float32(code) - origin[sample]
                count = np.int32(count + (code == limit))
            top_codes[aline] = count
        share = np.float32(1 / max(end - first, 1))
        for sample in range(samples):
            total[sample] += sums[sample]
            sums[sample] = origin[sample] + sums[sample] * share
    return (origin + total / alines).astype(np.float32), means, top_codes


@inline
def _correct(work: np.ndarray, correction: Correction, first: int) -> None:
    terms = correction.terms
    for at, point in enumerate(correction.points):
        (real, imag), drift = read_point(work, point), load(correction.drift, first)
        real, imag = real - terms[at, 0], imag - terms[at, 1]
        write_point(work, point, real - drift * terms[at, 2], imag - drift * terms[at, 3])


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
    correction: Correction,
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
            first = min(group, alines - LANES)
            transform_group(codes, first, background, gain, plan, fringes, work)
            _correct(work, correction, first)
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
    codes: np.ndarray,
    background: np.ndarray,
    gain: np.ndarray,
    plan: Plan,
    correction: Correction,
    parts: np.ndarray,
) -> None:
    """Fill the contiguous `parts`, axes (real or imaginary, depth, aline), with the field."""
    alines, samples = codes.shape
    fringes, work = scratch(samples + LANES), scratch(2 * len(plan.twiddles))
    points, gains = plan.depth_points, plan.depth_gains
    for group in range(0, alines, LANES):
        first = min(group, alines - LANES)
        transform_group(codes, first, background, gain, plan, fringes, work)
        _correct(work, correction, first)
        for depth in range(len(points)):
            real, imag = read_point(work, points[depth])
            store(parts, depth * alines + first, real * gains[depth])
            store(parts, (len(points) + depth) * alines + first, imag * gains[depth])
