"""The spectrum that a fringe had before it was quantised, averaged over a B-scan's A-lines.

A coarse converter spreads some of the signal over every depth, where it passes for noise. For a
Gaussian signal, the correlation of two pixels' codes is a known series in the correlation of their
true values (Van Vleck and Middleton, Proc. IEEE 54:2, 1966). Inverting it takes that spread away.
"""

import numpy as np
from scipy.special import ndtri

from octmonai.scanner import Scanner
from octmonai.signal.gridding import make_plan

_LAGS, _TERMS = 64, 24
_THRESHOLDS = np.arange(-2.5, 3, dtype=np.float32)  # about each pixel's usual code
_MANY_STEPS = 0.6  # a variance of codes from which a quantiser only adds uniform noise


def true_spectrum(codes: np.ndarray, scanner: Scanner) -> np.ndarray:
    """Power in 65 bands from zero delay to the deepest bin, as a share of their mean.

    Where nearly all of the power is signal, the emptiest bands may come out below 0.
    """
    window, mean = make_plan(scanner).window, codes.mean(axis=0, dtype=np.float32)
    fringes = codes - mean
    variance = np.einsum("ij,ij->j", fringes, fringes) / len(codes)
    terms = _hermite_terms(codes, mean, variance)
    weights = window * terms[0] * np.sqrt(np.maximum(variance, 0.25)) / (variance + 0.02)
    measured = _autocorrelation(fringes * weights.astype(np.float32)).mean(axis=0)
    tried = np.linspace(-1, 1, 201)
    expected = np.vander(tried, _TERMS + 1, True)[:, 1:] @ _autocorrelation(terms * weights)
    rising = np.maximum.accumulate(expected).T
    found = [np.interp(value, own, tried) for value, own in zip(measured, rising, strict=True)]
    lags = min(_LAGS, scanner.samples // 4)  # tapered, so that a bright band leaks into no other
    taper = np.pad(np.kaiser(2 * lags + 1, 9)[lags:], (0, _LAGS - lags))
    return np.fft.hfft(np.r_[1, found[1:], 0] * taper)[: _LAGS + 1]


def _hermite_terms(codes: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """(term, pixel): each pixel's staircase in orthonormal Hermite polynomials of its input."""
    edges = np.round(mean) + _THRESHOLDS[:, None]
    below = np.array([np.count_nonzero(codes < edge, axis=0) for edge in edges]) / len(codes)
    crossed = (below > 0) & (below < 1) & (variance < _MANY_STEPS)
    place, pixel = ndtri(below[crossed]), np.nonzero(crossed)[1]
    last, term = np.zeros_like(place), np.exp(-(place**2) / 2) / np.sqrt(2 * np.pi)
    terms = np.empty((_TERMS, len(mean)))
    for order in range(1, _TERMS + 1):
        terms[order - 1] = np.bincount(pixel, term, len(mean)) / np.sqrt(order)
        last, term = term, (place * term - np.sqrt(order - 1) * last) / np.sqrt(order)
    terms[0] += np.sqrt(np.where(variance < _MANY_STEPS, 0, variance - 1 / 12))
    return terms


def _autocorrelation(rows: np.ndarray) -> np.ndarray:
    size = max(rows.shape[1], 2 * _LAGS)
    return np.fft.irfft(np.abs(np.fft.rfft(rows, size)) ** 2, size)[:, :_LAGS]
