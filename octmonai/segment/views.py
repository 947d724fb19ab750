"""What the cost networks see: ranks of brightness, on a grid of fixed physical size.

Ranks are the same whatever gamma or logarithm an instrument has applied.
"""

import math

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from octmonai.signal.display import resize

AXIAL_UM, LATERAL_UM = 4.0, 24.0
BAND_STEP_UM = 5.0
BAND_UM = np.arange(-100, 700, BAND_STEP_UM, dtype=np.float32)  # each row's depth below BM
_LEVELS = 4096


def ranks(picture: np.ndarray) -> np.ndarray:
    """The share of the pixels that are darker than each, with equal ones counted half."""
    low, high = float(picture.min()), float(picture.max())
    levels = ((picture - low) * np.float32((_LEVELS - 1) / (high - low or 1))).astype(np.uint16)
    counts = np.bincount(levels.ravel(), minlength=_LEVELS)
    return ((np.cumsum(counts) - counts / 2) / levels.size).astype(np.float32).take(levels)


def on_grid(
    ranked: np.ndarray, axial_um: float, lateral_um: float | None, stretch: int = 0
) -> np.ndarray:
    """With rows of `AXIAL_UM`, and columns of about half `LATERAL_UM`, doubled `stretch` times.

    A-lines are only ever halved or doubled, so a small error in their size changes nothing.
    """
    depths, alines = ranked.shape
    if lateral_um:
        octaves = round(math.log2(2 * lateral_um / LATERAL_UM))
    else:  # most scans are 5 to 13 mm wide
        octaves = max(math.ceil(math.log2(350 / alines)), 0) + min(
            math.floor(math.log2(1100 / alines)), 0
        )
    size = (
        max(round(depths * axial_um / AXIAL_UM), 2),
        2 * max(round(alines * 2.0 ** (octaves + stretch) / 2), 2),
    )
    return ranked if size == ranked.shape else resize(ranked, size)


def halved(image: np.ndarray) -> np.ndarray:
    """The mean of each two columns: the networks' own width."""
    return (image[..., ::2] + image[..., 1::2]) / 2


def doubled(line: np.ndarray) -> np.ndarray:
    return np.interp(np.arange(2 * len(line)) / 2 - 0.25, np.arange(len(line)), line)


def retina_view(grid: np.ndarray) -> np.ndarray:
    """The ranks, and the same with the brightest few, which are the retina, spread out."""
    grid = halved(grid)
    return np.stack([4 * grid - 2, -np.log(1.002 - grid) - 1])


def flatten(grid: np.ndarray, bm: np.ndarray) -> np.ndarray:
    """The band around `bm`, Bruch's membrane's row in each of the networks' columns.

    It is flattened before it is halved, so that slopes stay sharp. Beyond the image it is dark.
    """
    rows = doubled(bm).astype(np.float32) + BAND_UM[:, None] / AXIAL_UM
    upper = np.clip(rows.astype(np.intp), 0, len(grid) - 2)
    at = upper * grid.shape[1] + np.arange(grid.shape[1])
    share = np.clip(rows - upper, 0, 1, dtype=np.float32)
    band = grid.take(at) * (1 - share) + grid.take(at + grid.shape[1]) * share
    return halved(np.where((rows < 0) | (rows > len(grid) - 1), np.float32(0), band))


def choroid_view(band: np.ndarray) -> np.ndarray:
    """The band's own ranks; the same with attenuation and shadows compensated; and the depth."""
    ranked = ranks(band)
    # Attenuation dims whole rows, and a vessel's shadow whole A-lines.
    level = ranked - uniform_filter1d(ranked, round(4000 / LATERAL_UM), axis=1)
    level -= gaussian_filter1d(level[BAND_UM > -30].mean(axis=0), 0.5)
    level /= np.sqrt(uniform_filter1d((level**2).mean(axis=1), 15))[:, None] + 0.01
    depth = np.broadcast_to(BAND_UM[:, None] / 300 - 1, band.shape)
    return np.stack([4 * ranked - 2, level, depth])


def bridged(boundary: np.ndarray) -> np.ndarray:
    """A smooth line through a boundary's gaps, to flatten on."""
    seen = np.flatnonzero(np.isfinite(boundary))
    line = np.interp(np.arange(len(boundary)), seen, boundary[seen])
    return gaussian_filter1d(line, 2.5, mode="nearest")
