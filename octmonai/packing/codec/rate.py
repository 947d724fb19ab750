"""Finding the step at which a lossy file has the size that was asked for."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from octmonai.signal.picking import evenly

OCTAVES = (-8.0, 18.0)  # the finest and coarsest step, as powers of two of a converter's code
_TRIES = 14
_RUNS = 8
_LEEWAY = 1 / 6  # octaves: no B-scan's error is over 1 dB from the step that was fitted
_SLACK = 0.005  # of the rate: a miss that is not worth another step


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


def runs(count: int) -> list[range]:
    """The B-scans in a few runs, between which a plan may change.

    >>> runs(2), runs(100)[-1]
    ([range(0, 1), range(1, 2)], range(87, 100))
    """
    return [range(*ends) for ends in pairwise(evenly(count + 1, _RUNS + 1))]


def steer(
    code: Callable[[range, float], float], forecast: np.ndarray, target: float, fit: Fit
) -> float:
    """Code every B-scan once, nudging the step to make up for what the forecast got wrong.

    `code(bscans, octave)` says how much those add to the rate, and `forecast` how much each should
    at `fit.octave`. The result is the mean octave.
    """
    spent = mean_nudge = 0.0
    for run in runs(len(forecast)):
        done, past, rest = run.start / len(forecast), *map(np.sum, np.split(forecast, [run.start]))
        if done:  # the more B-scans have shown an error of the forecast, the likelier it goes on
            rest *= 1 + ((spent + fit.slope * mean_nudge) / past - 1) * done**0.5
        excess = spent + rest - target
        excess -= np.clip(excess, -_SLACK * target, _SLACK * target)
        nudge = float(np.clip(excess / (fit.slope * (1 - done)), -_LEEWAY, _LEEWAY))
        spent += code(run, fit.octave + nudge)
        mean_nudge += nudge * len(run) / len(forecast)
    return fit.octave + mean_nudge
