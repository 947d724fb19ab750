"""Lining B-scans up with each other, by whole pixels so that their noise stays as it is."""

import numpy as np
import scipy.fft
from scipy.ndimage import gaussian_filter1d, median_filter, uniform_filter

_STRIP = 16  # A-lines that share one measured shift
_CLEARLY = 0.05  # by which a shift must raise the correlation


def rigid_shift(fixed: np.ndarray, moving: np.ndarray) -> tuple[int, int]:
    """The depths and A-lines by which to move `moving`, up to a quarter of its size."""
    size = [scipy.fft.next_fast_len(side + side // 4 + 1, True) for side in fixed.shape]
    first, second = (_structure(image) for image in (fixed, moving))
    spectra = scipy.fft.rfft2(np.array([first, second]), size)
    reach = [np.r_[0 : side // 4 + 1, -(side // 4) : 0] for side in fixed.shape]
    likeness = scipy.fft.irfft2(spectra[0] * spectra[1].conj(), size)[np.ix_(*reach)]
    row, column = np.unravel_index(likeness.argmax(), likeness.shape)
    if likeness[row, column] < 0.3:
        return 0, 0
    # Level layers look alike at any sideways shift, and noise must not choose among those.
    if likeness[row, column] < likeness[:, 0].max() + _CLEARLY:
        row, column = likeness[:, 0].argmax(), np.intp(0)
    if likeness[row, column] < likeness[0, 0] + _CLEARLY / 2:
        return 0, 0
    return int(reach[0][row]), int(reach[1][column])


def shifted(image: np.ndarray, shift: tuple[int, int], fill: np.ndarray) -> np.ndarray:
    """Over the last two axes, with `fill`'s pixels where the image has none."""
    if not any(shift):
        return image
    result, sides = fill.copy(), zip(shift, image.shape[-2:], strict=True)
    into, out_of = zip(
        *(
            (slice(max(n, 0), side + min(n, 0)), slice(max(-n, 0), side - max(n, 0)))
            for n, side in sides
        ),
        strict=True,
    )
    result[..., *into] = image[..., *out_of]
    return result


def registered(images: np.ndarray) -> np.ndarray:
    """Repeated B-scans in dB, each moved onto the first."""
    first, *others = images
    return np.array([first, *(shifted(one, rigid_shift(first, one), first) for one in others)])


def strip_spectra(image: np.ndarray) -> np.ndarray:
    """What `aline_shifts` compares of a denoised image."""
    strips = np.add.reduceat(
        image, np.arange(0, image.shape[1], _STRIP), axis=1, dtype=np.float32
    ).T
    strips = strips - np.median(strips[:, ::4], axis=1, keepdims=True)
    strips /= np.linalg.norm(strips, axis=1, keepdims=True) + 1e-20
    return scipy.fft.rfft(strips, 2 * scipy.fft.next_fast_len(len(image) * 5 // 8 + 1, True))


def aline_shifts(
    fixed: np.ndarray, moving: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray | None:
    """The depths by which to move each A-line, or None if the two show different things."""
    reach = np.r_[0 : shape[0] // 4 + 1, -(shape[0] // 4) : 0]
    likeness = scipy.fft.irfft(fixed * moving.conj())[:, reach]
    if np.median(likeness.max(axis=1)) < 0.75:
        return None
    shifts = median_filter(reach[likeness.argmax(axis=1)], 5, mode="nearest").astype(float)
    shifts = gaussian_filter1d(shifts, 1, mode="nearest")
    at = (np.arange(shape[1]) + 0.5) / _STRIP - 0.5
    return np.interp(at, np.arange(len(shifts)), shifts).round().astype(np.intp)


def moved_alines(image: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """With NaN where the image has no pixel."""
    rows = np.arange(len(image))[:, None] - shifts
    found = image[rows.clip(0, len(image) - 1), np.arange(image.shape[1])]
    return np.where((rows < 0) | (rows >= len(image)), np.float32(np.nan), found)


def _structure(image: np.ndarray) -> np.ndarray:
    """What stands above the noise, as a unit vector."""
    smooth = uniform_filter(image, 3)
    above = np.maximum(smooth - np.median(smooth[::2, ::2]), 0)
    above -= above.mean()
    return above / (np.linalg.norm(above) + 1e-20)
