"""Averaging repeated scans of a still sample."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from octmonai.errors import InputError
from octmonai.scanner import Scanner
from octmonai.signal.background import background
from octmonai.signal.bscan import reconstruct_bscan


def average_repeats(repeats: Iterable[np.ndarray], scanner: Scanner) -> np.ndarray:
    """The mean of B-scans of codes, as float32 codes with less noise.

    Even a still sample drifts by a fraction of a wave, which would cancel the fringes. So each
    B-scan is registered, and each A-line turned to the phase of the sum so far.
    """
    from octmonai.signal.registration import rigid_shift

    total: np.ndarray = np.zeros(1)
    first: Any = None
    offsets = []
    low = scanner.depths // 64 + 2  # these bins hold the source's flicker, which has no phase
    for codes in repeats:
        offsets.append(background(codes, scanner))
        image, fringes = reconstruct_bscan(codes, scanner), codes - offsets[-1]
        first = first or (image, fringes)
        spectrum = np.fft.rfft(_moved(fringes, rigid_shift(first[0], image), first[1], scanner))
        if total.ndim == 2:
            agreement = (total[:, low:] * spectrum[:, low:].conj()).sum(axis=1, keepdims=True)
            spectrum[:, low:] *= np.exp(1j * np.angle(agreement))
        total = total + spectrum
    mean = np.fft.irfft(total / len(offsets), scanner.samples) + np.mean(offsets, axis=0)
    # A lone outlier of the average may leave the converter's range; few do, and not by much.
    return np.clip(mean, 0, 2**scanner.bits - 1).astype(np.float32)


def _moved(
    fringes: np.ndarray, shift: tuple[int, int], fill: np.ndarray, scanner: Scanner
) -> np.ndarray:
    """Fringes whose image is shifted by these depths and A-lines."""
    from scipy.signal import hilbert

    from octmonai.signal.registration import shifted

    if depths := -shift[0] if scanner.flip_depth else shift[0]:
        turns = np.exp(2j * np.pi * depths * scanner.places() / scanner.samples)
        fringes = (hilbert(fringes) * turns).real
    return shifted(fringes, (shift[1], 0), fill)


def average_power(images: np.ndarray, repeats: int) -> np.ndarray:
    """dBFS images (bscan, depth, aline) with each run of `repeats` registered, and averaged in
    power."""
    if repeats == 1:
        return images
    check_repeats(len(images), repeats)
    from octmonai.signal.registration import registered  # which loads SciPy

    runs = images.reshape(-1, repeats, *images.shape[1:])
    return np.array([10 * np.log10((10 ** (registered(run) / 10)).mean(axis=0)) for run in runs])


def average_deviation(deviations: np.ndarray, repeats: int) -> np.ndarray:
    """The error of `average_power`'s images. Repeats tend to err alike, so it does not shrink."""
    return deviations.reshape(-1, repeats, *deviations.shape[1:]).mean(axis=1)


def check_repeats(bscans: int, repeats: int) -> None:
    if bscans % repeats:
        raise InputError(
            f"{bscans} B-scans are no whole runs of {repeats}. Correct repeats in the profile."
        )
