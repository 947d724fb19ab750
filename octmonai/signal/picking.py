"""A few items that stand for many."""

import numpy as np


def evenly(length: int, count: int) -> list[int]:
    """At most `count` evenly spaced places among `length`.

    >>> evenly(10, 4), evenly(2, 4), evenly(0, 4)
    ([0, 3, 6, 9], [0, 1], [])
    """
    return np.unique(np.linspace(0, length - 1, count).astype(int)).tolist() if length else []
