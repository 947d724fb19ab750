"""The learning rate's factor, from the share of the schedule that is done."""

import math


def constant_then_linear(progress: float) -> float:
    """pix2pix's: constant for the first half, then straight down to zero.

    >>> [constant_then_linear(p) for p in (0, 0.5, 0.75, 1)]
    [1.0, 1.0, 0.5, 0.0]
    """
    return min(1.0, 2.0 * (1 - progress))


def warm_then_cosine(progress: float) -> float:
    """A short rise, without which some runs end in a poor minimum, then half a cosine."""
    return min(1.0, 0.05 + progress / 0.03) * (1 + math.cos(math.pi * progress)) / 2


def constant(progress: float) -> float:
    return 1.0
