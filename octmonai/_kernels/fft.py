"""A complex FFT of 16 A-lines at once, in place, by decimation in frequency.

Point `n` of the work array holds 16 real parts, then 16 imaginary parts. The result is left in
digit-reversed order, which costs nothing because the caller picks out the depths that it wants.
"""

from typing import Any, NamedTuple

import numpy as np

from octmonai._kernels.lanes import LANES, inline, kernel, load, store

POINT = 2 * LANES
_CACHED_POINTS = 256  # 32 KiB: a sub-transform of this size is finished before the next begins


class Schedule(NamedTuple):
    passes: np.ndarray  # rows of (radix, span, first point, end point)
    twiddles: np.ndarray  # exp(-2 pi i n / size)
    positions: np.ndarray  # where each frequency ends up


def fast_size(at_least: int) -> int:
    """The smallest size of the form 4 * 2^a 3^b that is large enough.

    >>> fast_size(1024), fast_size(1100), fast_size(1664)
    (1024, 1152, 1728)
    """
    return min(3**b * 2 ** max((-(-at_least // 3**b) - 1).bit_length(), 2) for b in range(4))


def schedule(size: int) -> Schedule:
    """The passes for a transform whose size `fast_size` gave."""

    def passes(length: int, start: int, stop: int) -> list[tuple[int, int, int, int]]:
        if length == 1:
            return []
        if length < stop - start and stop - start > _CACHED_POINTS:
            return [p for at in range(start, stop, length) for p in passes(length, at, at + length)]
        span = length // _radix(length)
        return [(_radix(length), span, start, stop), *passes(span, start, stop)]

    frequencies, positions, length = np.arange(size), np.zeros(size, np.intp), size
    while length > 1:
        frequencies, digit = np.divmod(frequencies, _radix(length))
        length //= _radix(length)
        positions += digit * length
    twiddles = np.exp(-2j * np.pi * np.arange(size) / size).astype(np.complex64)
    return Schedule(np.array(passes(size, 0, size)), twiddles, positions)


def _radix(length: int) -> int:
    return next(radix for radix in (4, 3, 2) if length % radix == 0)


@inline
def read_point(work: np.ndarray, point: int) -> tuple[Any, Any]:
    return load(work, point * POINT), load(work, point * POINT + LANES)


@inline
def write_point(work: np.ndarray, point: int, real: Any, imag: Any) -> None:
    store(work, point * POINT, real)
    store(work, point * POINT + LANES, imag)


@inline
def _write_turned(work: np.ndarray, point: int, real: Any, imag: Any, by: complex) -> None:
    write_point(work, point, real * by.real - imag * by.imag, real * by.imag + imag * by.real)


@inline
def write_four(
    work: np.ndarray, at: int, span: int, points: Any, twiddles: np.ndarray, turn: Any
) -> None:
    """One radix-4 butterfly."""
    (ar, ai), (br, bi), (cr, ci), (dr, di) = points
    pr, pi, qr, qi = ar + cr, ai + ci, ar - cr, ai - ci
    rr, ri, sr, si = br + dr, bi + di, br - dr, bi - di
    write_point(work, at, pr + rr, pi + ri)
    _write_turned(work, at + span, qr + si, qi - sr, twiddles[turn])
    _write_turned(work, at + 2 * span, pr - rr, pi - ri, twiddles[turn + turn])
    _write_turned(work, at + 3 * span, qr - si, qi + sr, twiddles[turn + turn + turn])


@kernel
def transform(work: np.ndarray, passes: np.ndarray, twiddles: np.ndarray) -> None:
    """Transform `work` in place."""
    for row in range(len(passes)):
        radix, span = passes[row, 0], passes[row, 1]
        stride = len(twiddles) // (radix * span)
        for block in range(passes[row, 2], passes[row, 3], radix * span):
            for offset in range(span):
                a, turn = block + offset, np.uintp(offset * stride)
                b, c, d = a + span, a + 2 * span, a + 3 * span
                ar, ai = read_point(work, a)
                br, bi = read_point(work, b)
                if radix == 4:
                    points = (ar, ai), (br, bi), read_point(work, c), read_point(work, d)
                    write_four(work, a, span, points, twiddles, turn)
                elif radix == 3:
                    cr, ci = read_point(work, c)
                    pr, pi = br + cr, bi + ci
                    qr, qi = ar - pr * 0.5, ai - pi * 0.5
                    sr, si = (br - cr) * 0.8660254038, (bi - ci) * 0.8660254038
                    write_point(work, a, ar + pr, ai + pi)
                    _write_turned(work, b, qr + si, qi - sr, twiddles[turn])
                    _write_turned(work, c, qr - si, qi + sr, twiddles[turn + turn])
                else:
                    write_point(work, a, ar + br, ai + bi)
                    _write_turned(work, b, ar - br, ai - bi, twiddles[turn])
