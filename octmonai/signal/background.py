"""The background that is taken from every A-line."""

from typing import Any, NamedTuple

import numpy as np

from octmonai._kernels.lanes import LANES
from octmonai.scanner import Scanner
from octmonai.signal.gridding import Plan, make_plan
from octmonai.signal.kernels import NO_CORRECTION, Correction, survey
from octmonai.signal.robust import find_correction, fit_drift


class Background(NamedTuple):
    """One B-scan's background, in codes."""

    spectrum: np.ndarray  # what is subtracted from every A-line
    mean: np.ndarray  # of the valid A-lines
    saturated: np.ndarray  # marks the A-lines that are not valid
    stretch_means: np.ndarray
    drift: np.ndarray | None  # of each A-line's scale, if the background is robust
    recorded: bool  # a recorded spectrum holds none of the sample, so draws no false reflector

    def correction(self, gain: np.ndarray, plan: Plan) -> Correction:
        """What remains to be subtracted from the transform of `(codes - spectrum) * gain`."""
        if self.drift is None:
            return NO_CORRECTION
        means, valid = self.stretch_means, ~self.saturated
        return find_correction(
            means, self.spectrum, self.drift, valid, not self.recorded, gain, plan
        )


def is_saturated(top_codes: Any, median: Any, samples: int) -> Any:
    """Of A-lines with so many top codes. With few bits all have many, so one must stand out."""
    return (top_codes > samples / 2) & (top_codes > median + samples / 4)


def estimate_background(codes: np.ndarray, scanner: Scanner) -> Background:
    """The recorded reference if there is one, and else what `scanner.background` asks for."""
    mean, saturated, stretch_means = _measure(codes, scanner)
    spectrum = mean
    if scanner.reference:
        spectrum = np.array(scanner.reference, np.float32)
    elif scanner.background == "none":
        spectrum = np.full_like(mean, mean.mean())  # a constant, so that no zero-depth peak spreads
    drift = None
    if scanner.background == "robust" and len(codes) - np.count_nonzero(saturated) >= LANES:
        np.add(spectrum, spectrum, out=stretch_means[-1])
        drift = fit_drift(codes, spectrum, make_plan(scanner).window)
    return Background(spectrum, mean, saturated, stretch_means, drift, bool(scanner.reference))


def mean_aline(codes: np.ndarray, scanner: Scanner) -> tuple[np.ndarray, np.ndarray]:
    """The mean of a B-scan's valid A-lines, and a mask of the mostly saturated ones left out."""
    return _measure(codes, scanner)[:2]


def background(codes: np.ndarray, scanner: Scanner) -> np.ndarray:
    """The one spectrum that is subtracted from every A-line of this B-scan."""
    return estimate_background(codes, scanner).spectrum


def _measure(codes: np.ndarray, scanner: Scanner) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    top = 2**scanner.bits - 1
    mean, stretch_means, top_codes = survey(codes, top)
    saturated = np.zeros(len(codes), bool)
    if top_codes.max() > scanner.samples / 2:
        saturated = is_saturated(top_codes, np.median(top_codes), scanner.samples)
        mean, stretch_means, _ = survey(codes[~saturated], top)
    return mean, saturated, stretch_means
