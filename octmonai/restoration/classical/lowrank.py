"""LMC: low-rank completion of groups of similar patches, with unreliable pixels left out."""

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter

from octmonai.restoration.classical.patches import average, corners, cut

_PATCH, _STRIDE, _GROUP, _ROUNDS = 6, 4, 16, 4
_DOWN, _ACROSS = 4, 10  # pixels searched each way: OCT's layers run across the picture


def lmc(picture: np.ndarray, noise: float, outlier: float = 2.5) -> np.ndarray:
    """A pixel is missing if it is `outlier` deviations from its group's median at that place."""
    rows, columns = _similar_patches(picture)
    groups = cut(picture.astype(np.float32), rows, columns, _PATCH)
    middle = np.median(groups, axis=1, keepdims=True)
    known = np.abs(groups - middle) <= outlier * noise
    threshold = noise * (_PATCH + _GROUP**0.5) / 2
    completed = complete(groups - middle, known, threshold) + middle
    return average(completed, rows, columns, picture.shape)


def complete(
    matrices: np.ndarray, known: np.ndarray, threshold: float, rounds: int = _ROUNDS
) -> np.ndarray:
    """Soft-impute (Mazumder, Hastie and Tibshirani, 2010) for a stack of wide matrices: fill in
    what is missing from the estimate, and shrink the singular values by `threshold`."""
    estimate = np.zeros_like(matrices)
    for _ in range(rounds):
        filled = np.where(known, matrices, estimate)
        powers, vectors = np.linalg.eigh(filled @ filled.mT)
        kept = np.maximum(1 - threshold / np.sqrt(np.maximum(powers, 1e-12)), 0)
        estimate = (vectors * kept[..., None, :].astype(filled.dtype)) @ (vectors.mT @ filled)
    return estimate


def _similar_patches(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each patch of a grid, the corners of its group, with axes (patch, member)."""
    guide = gaussian_filter(picture.astype(np.float32), 1)
    rows, columns = corners(picture.shape, _PATCH, _STRIDE)
    down, across = np.mgrid[-_DOWN : _DOWN + 1, -_ACROSS : _ACROSS + 1].reshape(2, -1)
    distances = np.empty((len(rows), len(down)), np.float32)
    for index, offset in enumerate(zip(down, across, strict=True)):
        squares = (guide - np.roll(guide, np.negative(offset), (0, 1))) ** 2
        means = uniform_filter(squares, _PATCH)
        distances[:, index] = means[rows + _PATCH // 2, columns + _PATCH // 2]
    rows, columns = rows[:, None] + down, columns[:, None] + across
    last_row, last_column = np.subtract(picture.shape, _PATCH)
    distances[(rows < 0) | (rows > last_row) | (columns < 0) | (columns > last_column)] = np.inf
    distances[:, len(down) // 2] = -1  # each patch is in its own group, so every pixel is covered
    best = np.argpartition(distances, _GROUP, axis=1)[:, :_GROUP]
    return np.take_along_axis(rows, best, 1), np.take_along_axis(columns, best, 1)
