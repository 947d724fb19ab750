"""What the variance of coarse codes says about the fringe and the noise under them.

Powers are per pixel of the image, with amplitudes in steps of the converter.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d
from scipy.special import ndtri

from octmonai._kernels.lanes import kernel
from octmonai.scanner import Scanner
from octmonai.signal.gridding import make_plan

# A Gaussian fringe of deviation `_SIGMA` steps, on a background that lies anywhere between two
# thresholds, gives codes of variance `_SIGMA**2 + _DISTORTION`. That is half the mean square
# difference of two codes, which exceeds that of their values by f (1 - f) for its fraction f.
_SIGMA = np.geomspace(1e-4, 1, 80)
_FRACTIONS = np.sqrt(2) * _SIGMA * ndtri(np.arange(2000.5, 4000) / 4000)[:, None] % 1
_DISTORTION = (_FRACTIONS * (1 - _FRACTIONS)).mean(axis=0) / 2


class CodePower(NamedTuple):
    variance: np.ndarray  # of each camera pixel's codes
    line_power: np.ndarray  # of each A-line
    local_variance: np.ndarray  # smoothed along the spectrum
    distortion: np.ndarray  # the part of that which the quantiser added
    total: float
    quantiser: float  # the part of the total that the quantiser added
    uniform: float  # what it would add to a fringe of many steps


def code_power(codes: np.ndarray, spectrum: np.ndarray, scanner: Scanner) -> CodePower:
    """Of one B-scan of decoded codes, about the background `spectrum`."""
    weights = make_plan(scanner).window ** 2
    variance, line_power = _variances(codes, spectrum, weights)
    local = uniform_filter1d(variance, scanner.samples // 8)
    distortion = _distortion(local, scanner)
    total, quantiser = float(weights @ variance) + 1e-12, float(weights @ distortion)
    uniform = float(weights.sum()) / 12
    return CodePower(variance, line_power, local, distortion, total, quantiser, uniform)


def power_on_slopes(codes: np.ndarray, scanner: Scanner) -> float:
    """The power before quantising, for fluctuations far smaller than a step.

    Only on the spectrum's slopes does the background lie evenly between the thresholds. A peak or
    a valley may hug one or avoid them all, and so each pixel counts by its slope.
    """
    weights, mean = make_plan(scanner).window ** 2, codes.mean(axis=0)
    slope = np.abs(gaussian_filter1d(mean, len(mean) / 24, order=1, mode="nearest")) + 1e-9
    variance = np.average(codes.var(axis=0, ddof=len(codes) > 1), weights=weights * slope)
    return max(float(variance - _distortion(variance, scanner)), 1e-9) * float(weights.sum())


def _distortion(variance: np.ndarray, scanner: Scanner) -> np.ndarray:
    if scanner.dithered:  # then the noise is that of a uniform quantiser, however faint the fringe
        return np.minimum(variance, 1 / 12)
    return np.minimum(np.interp(variance, _SIGMA**2 + _DISTORTION, _DISTORTION), variance)


def power_to_db(power: float, scanner: Scanner) -> float:
    """The median level in dBFS of noise that has this mean power."""
    return 10 * math.log10(power * math.log(2) * 4.0**-scanner.bits)


@kernel
def _variances(
    codes: np.ndarray, offset: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean square fringe of each camera pixel, and its weighted sum along each A-line."""
    alines, samples = codes.shape
    pixels, lines = np.zeros(samples, np.float32), np.empty(alines, np.float32)
    squares = np.empty(samples, np.float32)
    for aline in range(alines):
        for sample in range(samples):
            fringe = np.float32(codes[aline, sample]) - offset[sample]
            squares[sample] = fringe * fringe
            pixels[sample] += fringe * fringe
        lines[aline] = np.dot(squares, weights)
    return pixels / np.float32(alines), lines
