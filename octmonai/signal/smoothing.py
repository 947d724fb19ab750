"""The mean in a window, quicker than SciPy's `uniform_filter`."""

import numpy as np

from octmonai._kernels.lanes import kernel


def window_mean(image: np.ndarray, window: tuple[int, int]) -> np.ndarray:
    """Of an image that is mirrored at its edges, in float32.

    >>> window_mean(np.array([[0, 3, 6, 0]]), (1, 3))
    array([[1., 3., 3., 2.]], dtype=float32)
    """
    margins = [(side // 2, (side - 1) // 2) for side in window]
    padded = np.pad(np.ascontiguousarray(image, np.float32), margins, "symmetric")
    return _means(padded, *window)


@kernel
def _means(padded: np.ndarray, high: int, wide: int) -> np.ndarray:
    means = np.zeros((len(padded) - high + 1, padded.shape[1] - wide + 1), np.float32)
    sums, count = np.empty(padded.shape[1], np.float32), np.float32(high * wide)
    for row, target in enumerate(means):
        sums[:] = 0
        for line in padded[row : row + high]:
            for column in range(len(sums)):
                sums[column] += line[column]
        for shift in range(wide):
            shifted = sums[shift:]
            for column in range(len(target)):
                target[column] += shifted[column]
        for column in range(len(target)):
            target[column] /= count
    return means
