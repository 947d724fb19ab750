"""Convolutions of 4 x 4 outputs with few multiplications (Lavin and Gray, 2016).

A filter is a product of polynomials, so it can be done by evaluating both at a few points,
multiplying there, and interpolating. Along one axis, `outputs = gather @ (filter @ weights *
spread @ inputs)`. Done along both, a 3 x 3 filter takes 36 products per tile in place of 144.
"""

from typing import NamedTuple

import numpy as np

TILE = 4
_POINTS = (0, 1, -1, 2, -2)  # and infinity


class Scheme(NamedTuple):
    """The matrices for one axis."""

    stride: int
    spread: np.ndarray  # (point, input)
    filter: np.ndarray  # (point, tap)
    gather: np.ndarray  # (output, point)

    @property
    def gains(self) -> np.ndarray:
        """By how much each point can exceed the largest input."""
        return abs(self.spread).sum(axis=1)


def _sliding(taps: int) -> Scheme:
    size = TILE + taps - 1

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack(
            [np.vander(_POINTS[: size - 1], terms, increasing=True), np.eye(terms)[-1]]
        )

    spread = np.linalg.inv(evaluation(size)).T
    # Each row is scaled to end in 1, which makes it whole numbers and saves multiplications.
    scales = np.array([row[np.abs(row) > 1e-9][-1:] for row in spread])
    return Scheme(1, (spread / scales).round(), evaluation(taps) * scales, evaluation(TILE).T)


def _pointwise() -> Scheme:
    return Scheme(1, np.eye(TILE), np.ones((TILE, 1)), np.eye(TILE))


def _halving() -> Scheme:
    """With a stride of 2, the outer taps slide over the even inputs, and the middle one the odd."""
    even, odd, size = _sliding(2), _pointwise(), 2 * TILE + 1
    spread, taps = np.zeros((size, size)), np.zeros((size, 3))
    spread[: TILE + 1, ::2], spread[TILE + 1 :, 1::2] = even.spread, odd.spread
    taps[: TILE + 1, ::2], taps[TILE + 1 :, 1::2] = even.filter, odd.filter
    return Scheme(2, spread, taps, np.hstack([even.gather, odd.gather]))


SCHEMES = _pointwise(), _sliding(3), _halving()
