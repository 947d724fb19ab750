"""Synthetic speckle, for readers who dislike smooth images."""

import zlib

import numpy as np
from scipy.ndimage import convolve1d, gaussian_filter, uniform_filter

_SPECKLE_DB = 5.57  # the deviation of fully developed speckle
_COARSEST = (2.0, 0.7)  # the grain's largest size, in depths and A-lines
_STRENGTH = 1.48  # makes up for the coarse part that is left out
_SPARED = 0.2  # how far detail that is already there stands in for grain


def add_texture(
    image: np.ndarray, deviation: np.ndarray, plain: np.ndarray, seed: int
) -> np.ndarray:
    """Put back as much fine grain as the restorer says it could not predict.

    The grain is speckle under a Hann window, less its coarse part, which would add error and could
    pass for a feature.
    """
    # Seeded by the B-scan too, so that each has its own grain wherever it lies in a volume.
    rng = np.random.default_rng([seed, zlib.crc32(np.ascontiguousarray(plain[::8, ::8]).data)])
    field = convolve1d(rng.standard_normal((2, *image.shape), np.float32), [-1, 2, -1], axis=1)
    grain = _fine(10 * np.log10((field**2).sum(axis=0) + 1e-6))

    missing = np.minimum(deviation / _SPECKLE_DB, 1) ** 2
    present = uniform_filter(np.minimum((_fine(image) / _SPECKLE_DB) ** 2, 2), 15)
    strength = _STRENGTH * np.sqrt(np.maximum(missing - _SPARED * present, 0))
    return (image + strength * grain).astype(np.float32)


def _fine(image: np.ndarray) -> np.ndarray:
    return image - gaussian_filter(image, _COARSEST)
