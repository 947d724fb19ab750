"""Letting denoised B-scans profit from their neighbours, where those show the same."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from octmonai._kernels.lanes import kernel

REACH = 2  # B-scans on each side
_ALIKE = 0.2  # of the noise that was removed: differences beyond this are structure


class Frame:
    """A denoised B-scan, and the size of the noise that it had."""

    def __init__(self, image: np.ndarray, noise: float) -> None:
        self.image, self.noise = image, noise

    @cached_property
    def spectra(self) -> np.ndarray:
        from octmonai.signal.registration import strip_spectra  # which loads SciPy

        return strip_spectra(self.image)

    def shifts_to(self, fixed: "Frame") -> np.ndarray | None:
        from octmonai.signal.registration import aline_shifts

        if self.image.shape != fixed.image.shape:
            return None
        return aline_shifts(fixed.spectra, self.spectra, self.image.shape)


def windows(
    frames: Iterable[Frame], before: int, after: int
) -> Iterator[tuple[Frame, list[Frame]]]:
    """Each frame and its neighbours, as soon as they have come."""
    window: deque[Frame | None] = deque([None] * before, before + 1 + after)
    for frame in itertools.chain(frames, [None] * after):
        window.append(frame)
        if len(window) == window.maxlen and (middle := window[before]):
            yield middle, [other for other in window if other and other is not middle]


def with_neighbours(frame: Frame, neighbours: Sequence[Frame]) -> np.ndarray:
    usable = [
        (other, shifts) for other in neighbours if (shifts := other.shifts_to(frame)) is not None
    ]
    if not (usable and frame.noise):
        return frame.image
    change, weight = np.zeros_like(frame.image), np.ones_like(frame.image)
    for other, shifts in usable:
        _add_alike(
            frame.image, other.image, shifts, np.float32(1 / (_ALIKE * frame.noise)), change, weight
        )
    return frame.image + change / weight


@kernel
def _add_alike(
    image: np.ndarray,
    other: np.ndarray,
    shifts: np.ndarray,
    scale: Any,
    change: np.ndarray,
    weight: np.ndarray,
) -> None:
    depths, alines = image.shape
    for depth in range(depths):
        for aline in range(alines):
            row = depth - shifts[aline]
            if row >= 0 and row < depths:
                difference = other[row, aline] - image[depth, aline]
                unlike = np.float32(1) + (difference * scale) ** 2
                share = np.float32(0.7) / (unlike * unlike)
                change[depth, aline] += share * difference
                weight[depth, aline] += share
