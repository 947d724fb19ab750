"""A mirror's image, to a fraction of a depth bin."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from octmonai.errors import InputError
from octmonai.scanner import Scanner
from octmonai.signal.gridding import dispersion_phase, window_weights

_APART = 0.004  # of the samples: peaks that lie closer are one position of the mirror


class Peaks(NamedTuple):
    """Of each A-line."""

    depth: np.ndarray  # in bins
    width: np.ndarray  # at half amplitude
    height: np.ndarray  # in dBFS
    offsets: np.ndarray  # from about the peak, in bins


def fields_at(fringes: np.ndarray, scanner: Scanner, depths: np.ndarray) -> np.ndarray:
    """The complex image (aline, depth) at any depths, by a direct Fourier sum."""
    weights = window_weights(scanner) * np.exp(-1j * dispersion_phase(scanner)) / 2**scanner.bits
    turns = np.outer(scanner.places(), depths) / scanner.samples % 1
    waves = np.exp(np.complex64(-2j * np.pi) * turns.astype(np.float32))
    return (fringes * weights).astype(np.complex64) @ waves


def peaks(fringes: np.ndarray, scanner: Scanner) -> Peaks:
    places, first = scanner.places(), scanner.samples // 64 + 2
    weighted = fringes * window_weights(scanner) * np.exp(-1j * dispersion_phase(scanner))
    order, pixels = np.argsort(places), np.arange(len(places))
    rough = np.abs(np.fft.fft([np.interp(pixels, places[order], w[order]) for w in weighted]))
    offsets = np.linspace(-1, 1, 801) * max(scanner.samples / 32, 24)
    centres = first + rough[:, first : scanner.depths].argmax(axis=1)
    centred = fringes * np.exp(-2j * np.pi * np.outer(centres, places) / scanner.samples)
    shapes, found = fields_at(centred, scanner, offsets), []
    for centre, shape in zip(
        centres, np.abs(shapes) * (centres[:, None] + offsets >= first), strict=True
    ):
        half = shape.max() / 2
        left, right = np.clip(np.flatnonzero(shape >= half)[[0, -1]], 1, len(shape) - 2)
        edges = [
            np.interp(half, shape[[at + out, at]], offsets[[at + out, at]])
            for at, out in ((left, -1), (right, 1))
        ]
        height = 20 * np.log10(shape.max() + 1e-12)
        found.append((centre + offsets[shape.argmax()], edges[1] - edges[0], height))
    depth, width, height = np.transpose(found)
    return Peaks(depth, width, height, offsets)


def by_position(depths: np.ndarray, samples: int) -> list[np.ndarray]:
    """The A-lines of each position of the mirror, in the order in which they were recorded."""
    order = np.argsort(depths)
    groups = np.split(order, np.flatnonzero(np.diff(depths[order]) > _APART * samples) + 1)
    return sorted(map(np.sort, groups), key=lambda group: group[0])


def axial_um_from(depths: np.ndarray, samples: int, positions_mm: Sequence[float]) -> float:
    """A depth bin in air, from the stage's reading at each position of the mirror."""
    found = [np.median(depths[group]) for group in by_position(depths, samples)]
    if len(found) != len(positions_mm) or len(found) < 2 or not np.isfinite(positions_mm).all():
        raise InputError(
            f"the mirror lies at {len(found)} depths, and {len(positions_mm)} positions are given. "
            "Give one for each of two or more depths, in the order of the recordings."
        )
    slope, start = np.polyfit(found, positions_mm, 1)
    misses = np.abs(slope * np.array(found) + start - positions_mm)
    if misses.max() >= 0.05 * np.ptp(positions_mm) or not 0.2 < 1000 * abs(slope) < 200:
        raise InputError(
            "the positions do not follow the mirror's depths. Give them in millimetres, in the "
            "order of the recordings."
        )
    return float(f"{1000 * abs(slope):.5g}")
