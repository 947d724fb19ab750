"""From two channels' complex signals to Stokes vectors, and the contrasts that follow from them.

The signals have axes (channel, repeat, real or imaginary part, depth, aline).
"""

from typing import Any, NamedTuple, Self

import numpy as np

from octmonai._kernels.lanes import inline, kernel
from octmonai.signal.bscan import EMPTY_POWER
from octmonai.signal.smoothing import window_mean

f32 = np.float32


class Polarization(NamedTuple):
    """Images with axes (depth, aline), after any for B-scans."""

    stokes: np.ndarray  # I, Q, U and V, on an axis before the depths; I is 1 at 0 dBFS
    intensity: np.ndarray  # dBFS, of both channels together
    retardation: np.ndarray  # degrees: cumulative, single-pass, folding at 0 and 90
    dopu: np.ndarray  # degree of polarization uniformity, 0 to 1
    axis: np.ndarray  # degrees, -90 to 90; it jumps by 90 where the retardation folds

    @classmethod
    def empty(cls, *shape: int) -> Self:
        stokes = np.empty((*shape[:-2], 4, *shape[-2:]), f32)
        return cls(stokes, *(np.empty(shape, f32) for _ in range(4)))


def fill_contrasts(
    out: Polarization,
    signals: np.ndarray,
    noise: float,
    window: tuple[int, int],
    factor: complex = 1,
) -> Polarization:
    """`noise` is the mean power of empty space, in both channels together, once the second has
    been multiplied by `factor`."""
    _, repeats, _, *shape = signals.shape
    each = out.stokes[None] if repeats == 1 else np.empty((repeats, 4, *shape), f32)
    units = np.empty((repeats, 3, *shape), f32)
    for first, second, *results in zip(*signals, each, units, strict=True):
        _stokes(*(own.reshape(len(own), -1) for own in (first, second, *results)), factor + 0j)
    if repeats > 1:
        each.mean(axis=0, out=out.stokes)
    _angles(out.stokes.reshape(4, -1), out.retardation.ravel(), out.axis.ravel())
    np.log(np.add(out.stokes[0], f32(EMPTY_POWER), out=out.intensity), out=out.intensity)
    np.multiply(out.intensity, f32(10 / np.log(10)), out=out.intensity)

    def local(values: Any) -> np.ndarray:
        return window_mean(values[0] if repeats == 1 else np.mean(values, axis=0), window).ravel()

    around = local(each[:, 0])
    kept = [_kept(own[0].ravel(), around, f32(1 / noise)).reshape(shape) for own in each]
    _dopu(*(local(units[:, part]) for part in range(3)), local(kept), out.dopu.ravel())
    return out


@kernel
def _stokes(
    first: np.ndarray, second: np.ndarray, stokes: np.ndarray, units: np.ndarray, factor: complex
) -> None:
    """I, Q, U and V, and the last three over I."""
    total, difference, real, imaginary = stokes[0], stokes[1], stokes[2], stokes[3]
    a, b, c, d, x, y = first[0], first[1], second[0], second[1], f32(factor.real), f32(factor.imag)
    # In short loops, each of which the compiler can vectorise.
    for at in range(len(total)):
        own, other = a[at] ** 2 + b[at] ** 2, (c[at] ** 2 + d[at] ** 2) * (x * x + y * y)
        total[at], difference[at] = own + other, own - other
    for at in range(len(total)):
        p, q = f32(2) * (a[at] * c[at] + b[at] * d[at]), f32(2) * (a[at] * d[at] - b[at] * c[at])
        real[at], imaginary[at] = p * x - q * y, p * y + q * x
    for part in range(3):
        source, target = stokes[part + 1], units[part]
        for at in range(len(total)):
            target[at] = source[at] / (total[at] + f32(EMPTY_POWER))


@kernel
def _angles(stokes: np.ndarray, retardation: np.ndarray, axis: np.ndarray) -> None:
    total, difference, real, imaginary = stokes[0], stokes[1], stokes[2], stokes[3]
    for at in range(len(total)):
        weak, strong = total[at] - difference[at], total[at] + difference[at]
        retardation[at] = _degrees(np.sqrt(max(weak, f32(0))), np.sqrt(max(strong, f32(0))))
    for at in range(len(total)):
        axis[at] = f32(0.5) * _degrees(imaginary[at], real[at])


@inline
def _degrees(y: Any, x: Any) -> Any:
    """`arctan2` within 0.001°, by Abramowitz and Stegun's 4.4.47, which a compiler can
    vectorise."""
    ratio = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + f32(1e-37))
    square = ratio * ratio
    series = f32(0.1801410) + square * (f32(-0.0851330) + square * f32(0.0208351))
    angle = (
        f32(180 / np.pi) * ratio * (f32(0.9998660) + square * (f32(-0.3302995) + square * series))
    )
    angle = f32(90) - angle if abs(y) > abs(x) else angle
    angle = f32(180) - angle if x < 0 else angle
    return -angle if y < 0 else angle


@kernel
def _kept(power: np.ndarray, around: np.ndarray, per_noise: Any) -> np.ndarray:
    """How much of its unit vector a pixel keeps on average, in speckle of one state.

    That is L(k I / noise) at a power I, where L is Langevin's function and k the share of the power
    `around` it which is not noise. Up to 4, L is taken from its continued fraction.
    """
    kept = np.empty_like(power)
    for at in range(len(power)):
        mean = max(around[at] * per_noise, f32(1.5))  # fainter than that, there is only noise
        x = max(power[at] * per_noise * (mean - f32(1)) / (mean - f32(0.5)), f32(0.02))
        t = x * x
        above = x * (f32(3465) + t * (f32(189) + t)) if x < 4 else x - f32(1)
        below = f32(10395) + t * (f32(1260) + t * f32(21)) if x < 4 else x
        kept[at] = above / below
    return kept


@kernel
def _dopu(q: np.ndarray, u: np.ndarray, v: np.ndarray, kept: np.ndarray, dopu: np.ndarray) -> None:
    """The length of the mean unit vector, over what noise alone would leave of it."""
    for at in range(len(dopu)):
        dopu[at] = min(np.sqrt(q[at] ** 2 + u[at] ** 2 + v[at] ** 2) / kept[at], f32(1))
