"""Finding the step at which a lossy file has the size that was asked for."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

OCTAVES = (-8.0, 18.0)  # the finest and coarsest step, as powers of two of a converter's code
_TRIES = 14


class Fit(NamedTuple):
    octave: float  # the step's logarithm
    rate: float  # bits per sample at that step
    slope: float  # bits per sample that one more octave saves


def fit_step(rate_at: Callable[[float], float], target: float, tolerance: float, start: Fit) -> Fit:
    """The secant method, kept within what is known. The result is that of the last call.

    It misses by more than the share `tolerance` only where no step gives `target`.

    >>> round(fit_step(lambda octave: 8 * 0.5**octave, 2, 0.001, Fit(0, 0, 1)).octave, 2)
    2.0
    """
    (fine, coarse), octave, slope, last = OCTAVES, start.octave, start.slope, None
    for _ in range(_TRIES):
        rate = rate_at(octave)
        if last and abs(octave - last.octave) > 1e-6:
            slope = max((last.rate - rate) / (octave - last.octave), 0.01)
        last = Fit(octave, rate, slope)
        fine, coarse = (octave, coarse) if rate > target else (fine, octave)
        if abs(rate - target) <= tolerance * target or coarse - fine < 1e-3:
            break
        octave += float(np.clip((rate - target) / slope, -4, 4))
        if not fine < octave < coarse:
            octave = (fine + coarse) / 2
    assert last
    return last
