"""The scale on which the denoiser sees every image."""

import numpy as np

from octmonai.scanner.profile import NO_SIGNAL_DB


def standard_scale(image: np.ndarray) -> tuple[np.float32, np.float32]:
    """The level of a B-scan's background, and the spread of its values."""
    sample = image[::3, :: image.shape[1] // 48 + 1].astype(np.float32)
    sample = sample[sample > NO_SIGNAL_DB + 1]
    if not sample.size:
        return np.float32(NO_SIGNAL_DB), np.float32(1)
    return np.float32(np.median(sample)), np.float32(sample.std() or 1)


def standardised(image: np.ndarray, scale: tuple[np.float32, np.float32]) -> np.ndarray:
    values = np.subtract(image, scale[0], dtype=np.float32)
    values /= scale[1]
    return np.maximum(values, -6, out=values)  # far below lie only nulls and blank margins
