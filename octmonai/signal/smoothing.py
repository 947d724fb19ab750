"""The mean in a window, quicker than SciPy's `uniform_filter`."""

import numpy as np

from octmonai._kernels.lanes import LANES, inline, kernel, load, store, zeros


def window_mean(image: np.ndarray, window: tuple[int, int]) -> np.ndarray:
    """Of an image that is mirrored at its edges, in float32.

    >>> window_mean(np.array([[0, 3, 6, 0]]), (1, 3))
    array([[1., 3., 3., 2.]], dtype=float32)
    """
    return _means(np.ascontiguousarray(image, np.float32), *window)


@kernel
def _means(image: np.ndarray, high: int, wide: int) -> np.ndarray:
    rows, columns = image.shape
    means, left, share = np.empty_like(image), wide // 2, np.float32(1 / (high * wide))
    sums, line = np.zeros(columns + wide + LANES, np.float32), np.empty(columns + LANES, np.float32)
    for row in range(rows):
        middle = sums[left : left + columns]
        middle[:] = 0
        for offset in range(high):
            source = image[_mirrored(row + offset - high // 2, rows)]
            for column in range(columns):
                middle[column] += source[column]
        for at in range(wide - 1):
            column = at - left if at < left else columns + at - left
            sums[left + column] = middle[_mirrored(column, columns)]
        for first in range(0, columns, LANES):
            total = zeros()
            for shift in range(wide):
                total = total + load(sums, first + shift)
            store(line, first, total * share)
        target = means[row]
        for column in range(columns):
            target[column] = line[column]
    return means


@inline
def _mirrored(index: int, size: int) -> int:
    index %= 2 * size
    return min(index, 2 * size - 1 - index)
