"""The background that is taken from every A-line."""

from typing import Any

import numpy as np

from octmonai.scanner import Scanner
from octmonai.signal.kernels import survey


def is_junk(saturated: Any, median: Any, samples: int) -> Any:
    """Of A-lines with so many top codes. With few bits all have many: junk stands out."""
    return (saturated > samples / 2) & (saturated > median + samples / 4)


def mean_aline(codes: np.ndarray, scanner: Scanner) -> tuple[np.ndarray, np.ndarray]:
    """The mean of a B-scan's sound A-lines, and a mask of the mostly saturated ones left out."""
    sums, saturated = survey(codes, 2**scanner.bits - 1)
    junk = is_junk(saturated, 0, scanner.samples)
    if junk.any():
        junk = is_junk(saturated, np.median(saturated), scanner.samples)
        sums -= codes[junk].sum(axis=0)
    return (sums / (len(codes) - junk.sum())).astype(np.float32), junk


def background(codes: np.ndarray, scanner: Scanner) -> np.ndarray:
    """In codes: the recorded reference if there is one, and else the mean A-line."""
    return chosen_background(mean_aline(codes, scanner)[0], scanner)


def chosen_background(mean: np.ndarray, scanner: Scanner) -> np.ndarray:
    if scanner.reference:
        return np.array(scanner.reference, np.float32)
    if scanner.background == "none":
        return np.full_like(mean, mean.mean())  # a constant, so that no zero-depth peak spreads
    return mean
