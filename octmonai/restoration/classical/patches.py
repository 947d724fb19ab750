"""Cutting a picture into overlapping patches, and averaging patches back into one."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def corners(shape: tuple[int, ...], size: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The first row and column of patches that cover the picture."""
    starts = (np.unique(np.r_[0 : side - size : stride, side - size]) for side in shape)
    rows, columns = np.meshgrid(*starts, indexing="ij")
    return rows.ravel(), columns.ravel()


def cut(picture: np.ndarray, rows: np.ndarray, columns: np.ndarray, size: int) -> np.ndarray:
    """A patch for each corner, flattened along a new last axis."""
    return sliding_window_view(picture, (size, size))[rows, columns].reshape(*rows.shape, -1)


def average(
    patches: np.ndarray, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    size = round(patches.shape[-1] ** 0.5)
    within = (np.arange(size)[:, None] * shape[1] + np.arange(size)).ravel()
    pixels = ((rows * shape[1] + columns)[..., None] + within).ravel()
    return (np.bincount(pixels, patches.ravel()) / np.bincount(pixels)).reshape(shape)
