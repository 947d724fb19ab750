"""The plan of a scanner's non-uniform Fourier transform, from camera pixels to depths.

Only the N/2 positive depths are wanted. Shifted to the centre, they fill half of an N-point
transform, which so has the twofold oversampling that gridding needs at no extra cost. The shift
and the dispersion are folded into the gridding weights.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from octmonai._kernels import fft
from octmonai.scanner import Scanner

# A Kaiser-Bessel kernel of this many grid points leaves aliases about 95 dB down, which is below
# the noise of a 12-bit recording even beside a mirror.
_WIDTH = 6
_BETA = np.pi * np.sqrt((0.75 * _WIDTH) ** 2 - 0.8)
_OPTICS = ("samples", "resample", "wavelengths", "phase", "dispersion", "window")
_COSINE_TERMS = {
    "hann": (0.5, -0.5),
    "hamming": (0.54, -0.46),
    "blackman": (0.42, -0.5, 0.08),
    "none": (1.0,),
}


class Plan(NamedTuple):
    """What the kernels need, as plain arrays."""

    first_tap: np.ndarray  # of each grid point, and one past the last
    tap_pixels: np.ndarray
    tap_weights: np.ndarray
    passes: np.ndarray
    twiddles: np.ndarray
    depth_points: np.ndarray  # where the FFT leaves each depth
    depth_gains: np.ndarray  # undo the gridding kernel's taper
    window: np.ndarray  # of each camera pixel


def dispersion_phase(scanner: Scanner) -> np.ndarray:
    """The phase in radians that is removed at each camera pixel."""
    pixels = np.arange(scanner.samples)
    phase = np.polynomial.polynomial.polyval(
        np.linspace(-1, 1, scanner.samples), (0, 0, *scanner.dispersion)
    )
    return np.interp(scanner.places(), pixels, phase + (scanner.phase or 0))


def window_weights(scanner: Scanner) -> np.ndarray:
    """Each camera pixel's weight, such that a cosine of amplitude 1/2 has magnitude 1."""
    places = scanner.places()
    angle = 2 * np.pi * places / scanner.samples
    terms = _COSINE_TERMS[scanner.window]
    weights = np.gradient(places) * sum(a * np.cos(n * angle) for n, a in enumerate(terms))
    return 4 * weights / weights.sum()


class Grid(NamedTuple):
    """How camera pixels and depths relate to the points of the FFT, in either direction."""

    size: int
    points: np.ndarray  # (pixel, tap)
    spread: np.ndarray  # (pixel, tap): the kernel, with the shift and the dispersion
    frequencies: np.ndarray  # of each depth
    taper: np.ndarray  # by which the kernel weakens each depth

    def matrix(self) -> Any:
        """`spread` as a sparse matrix with axes (pixel, point)."""
        from scipy.sparse import csr_array  # which reconstruction itself never needs

        pixels, taps = self.points.shape
        weights, starts = self.spread.astype(np.complex64).ravel(), np.arange(pixels + 1) * taps
        return csr_array((weights, self.points.ravel(), starts), (pixels, self.size))


def make_grid(scanner: Scanner) -> Grid:
    samples, size = scanner.samples, fft.fast_size(scanner.samples)
    places, centre = scanner.places(), scanner.depths // 2
    frequencies = np.arange(scanner.depths) - centre
    on_grid = places[:, None] * size / samples
    if np.array_equal(on_grid, on_grid.round()):
        points, kernel, taper = on_grid, np.ones(1), np.ones(scanner.depths)
    else:
        points = np.ceil(on_grid - _WIDTH / 2) + np.arange(_WIDTH)
        distance = 2 * (points - on_grid) / _WIDTH
        kernel = np.i0(_BETA * np.sqrt(np.maximum(1 - distance**2, 0))) / np.i0(_BETA)
        root = np.sqrt(_BETA**2 - (np.pi * _WIDTH * frequencies / size) ** 2)
        taper = _WIDTH * np.sinh(root) / root / np.i0(_BETA)
    angle = 2 * np.pi * places * centre / samples + dispersion_phase(scanner)
    spread = kernel * np.exp(-1j * angle)[:, None]
    return Grid(size, points.astype(np.intp) % size, spread, frequencies % size, taper)


_latest: tuple[Scanner | None, Plan | None] = None, None


def make_plan(scanner: Scanner) -> Plan:
    """One plan serves every bit depth and display range of the same optics."""
    global _latest
    known, plan = _latest
    if known is not scanner or plan is None:  # hashing its tables is slow
        plan = _plan(tuple((key, getattr(scanner, key)) for key in _OPTICS))
        _latest = scanner, plan
    return plan


@lru_cache(maxsize=512)
def _plan(optics: tuple[tuple[str, Any], ...]) -> Plan:
    scanner = Scanner.model_construct(**dict(optics))
    grid = make_grid(scanner)
    order = np.argsort(grid.points, axis=None, kind="stable")
    passes, twiddles, positions = fft.schedule(grid.size)
    return Plan(
        first_tap=np.searchsorted(grid.points.ravel()[order], range(grid.size + 1)).astype("u4"),
        tap_pixels=(order // grid.points.shape[1]).astype(np.uint32),
        tap_weights=grid.spread.ravel()[order].astype(np.complex64),
        passes=passes,
        twiddles=twiddles,
        depth_points=positions[grid.frequencies],
        depth_gains=(1 / grid.taper).astype(np.float32),
        window=window_weights(scanner).astype(np.float32),
    )
