"""Choroids of any thickness, pigment and vessels, and the sclera behind them."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from octmonai.simulate.eye import Tissue
from octmonai.simulate.scene import below, blotches, log_uniform, wander

Range = tuple[float, float]


class _Kind(NamedTuple):
    thickness_um: tuple[float, float, float]  # least, likeliest and most
    gaps: Range  # between the large vessels, in radii
    stroma: Range  # backscatter, where the pigment epithelium has 1
    pigment: Range  # loss per micrometre
    sclera: Range  # backscatter, where the stroma has 1
    sclera_loss: Range


_PIGMENTED = _Kind((40, 260, 600), (0.15, 3), (0.04, 1), (0.003, 0.024), (0.5, 3.5), (0.002, 0.018))
# An old or pale eye's is thin and bright. Its sclera starts where its few vessels stop, unmarked.
_PALE = _Kind((25, 130, 300), (0.5, 5), (0.2, 1.6), (0.002, 0.012), (0.5, 1.5), (0.004, 0.026))
# A long eye's is thinner still, and a swept source sees far into its sclera.
_MYOPIC = _Kind((20, 85, 280), (0.1, 2), (0.4, 1.8), (0.001, 0.007), (0.6, 1.3), (0.005, 0.022))


def vary_choroid(
    rng: np.random.Generator,
    tissue: Tissue,
    rows: np.ndarray,
    pitch: tuple[float, float],
    from_disc: np.ndarray,
    myopic: bool = False,
) -> Tissue:
    """`tissue` with all below Bruch's membrane drawn anew. `pitch` is a pixel's depth and width."""
    (axial, lateral), shape, bm = pitch, tissue.backscatter.shape, tissue.bm
    kind = _MYOPIC if myopic else _PALE if rng.random() < 0.4 else _PIGMENTED
    swell = wander(rng, shape[1], 3500 / lateral) * rng.uniform(0.05, 0.25)
    swell += wander(rng, shape[1], 600 / lateral) * rng.uniform(0, 0.06 + 0.1 * myopic)
    taper = np.clip((from_disc - rng.uniform(300, 700)) / rng.uniform(800, 3500), 0.05, 1) ** 0.7
    thickness = np.minimum(rng.triangular(*kind.thickness_um) * np.exp(swell) * taper, 640)
    csi = bm + thickness
    in_choroid, in_sclera = below(rows, bm / axial), below(rows, csi / axial)
    height = np.clip((rows * axial - bm) / thickness, 0, 1).astype(np.float32)
    lumen = np.maximum(
        _large_vessels(rng, kind, csi, thickness, shape, pitch),
        _small_vessels(rng, kind, height, pitch),
    )

    stroma = log_uniform(rng, *kind.stroma)
    choroid = stroma * (1 - np.float32(rng.uniform(0.55, 0.95)) * lumen)
    if rng.random() < 0.3:  # the suprachoroid: a dark cleft, or a bright sheet of pigment
        suprachoroid = below(rows, (csi - rng.uniform(8, 30)) / axial)
        choroid *= 1 + suprachoroid * np.float32(rng.uniform(-0.7, 1.2))
    grain = blotches(rng, shape, (log_uniform(rng, 3, 30), 20)) * rng.uniform(0, 0.2)
    sclera = stroma * log_uniform(rng, *kind.sclera) * np.exp(grain)
    if rng.random() < 0.3:  # vessels and nerves cross the sclera, as dark slanting channels
        channels = blotches(rng, shape, (50 / axial, log_uniform(rng, 200, 900) / lateral))
        deep = below(rows, (csi + 40) / axial)
        sclera *= 1 - deep * np.float32(rng.uniform(0.3, 0.8)) * np.clip(3 * channels - 3.5, 0, 1)
    if rng.random() < 0.5:  # beyond the sclera lies fat, darker and often lumpy
        outer = csi + rng.uniform(150, 600) + 40 * wander(rng, shape[1], 1500 / lateral)
        fat = np.exp(blotches(rng, shape, (8, 12)) * rng.uniform(0, 1)) * log_uniform(rng, 0.05, 1)
        beyond = np.clip((rows * axial - outer) / log_uniform(rng, 10, 150), 0, 1)
        sclera *= 1 + beyond * (fat - 1)
    scatter = choroid * (1 - in_sclera) + sclera * in_sclera
    # Light that has scattered on its way blurs whatever lies deep.
    blur = np.array([log_uniform(rng, 4, 25) / axial, log_uniform(rng, 15, 70) / lateral])
    blur *= 0.4 if myopic else rng.uniform(0.5, 1)
    blurred = np.minimum(height * rng.uniform(0, 3), 1)
    scatter += (gaussian_filter(scatter, blur) - scatter) * blurred
    loss = log_uniform(rng, *kind.pigment) * (1 - lumen * rng.uniform(0, 0.8)) * (1 - in_sclera)
    streaks = wander(rng, shape[1], max(log_uniform(rng, 20, 80) / lateral, 1))
    loss *= np.exp(streaks * rng.uniform(0, 0.5) ** 2)  # pigment lies in clumps, which cast shadows
    loss += log_uniform(rng, *kind.sclera_loss) * in_sclera

    # In the optic nerve's canal, bundles of fibres run on downward instead.
    mine = in_choroid * tissue.outside.astype(np.float32)
    bundles = np.exp(blotches(rng, shape, (40, 1.5)) * rng.uniform(0.2, 1))
    fibres = bundles * log_uniform(rng, 0.2, 1.5)
    scatter = tissue.backscatter * (1 - in_choroid + (in_choroid - mine) * fibres) + scatter * mine
    loss = tissue.loss * (1 - mine) + loss * mine
    return tissue._replace(
        backscatter=scatter.astype(np.float32), loss=loss.astype(np.float32), csi=csi
    )


def _large_vessels(
    rng: np.random.Generator,
    kind: _Kind,
    csi: np.ndarray,
    thickness: np.ndarray,
    shape: tuple[int, int],
    pitch: tuple[float, float],
) -> np.ndarray:
    """Haller's layer: ellipses that rest on the sclera."""
    (axial, lateral), lumen = pitch, np.zeros(shape, np.float32)
    rows = np.arange(shape[0], dtype=np.float32)[:, None]
    gaps, column = log_uniform(rng, *kind.gaps), 0.0
    while column < shape[1]:
        radius = min(thickness[int(column)] * rng.uniform(0.16, 0.45), rng.uniform(60, 150)) + 3
        width = radius * (1 + rng.exponential(0.9)) / lateral
        span = np.arange(max(int(column - width), 0), min(int(column + width) + 2, shape[1]))
        half = radius * np.sqrt(np.maximum(1 - ((span - column) / width) ** 2, 0))
        middle = csi[span] - radius - rng.exponential(6)
        inside = below(rows, (middle - half) / axial) - below(rows, (middle + half) / axial)
        lumen[:, span] = np.maximum(lumen[:, span], inside)
        column += width * rng.uniform(1.3, 2.1) + rng.exponential(gaps * radius / lateral) + 0.5
    return lumen


def _small_vessels(
    rng: np.random.Generator, kind: _Kind, height: np.ndarray, pitch: tuple[float, float]
) -> np.ndarray:
    """Sattler's layer: blotches that grow with `height`, which is 0 at BM and 1 at the CSI."""
    lumen, small = np.zeros_like(height), log_uniform(rng, 15, 45)
    for size, weight in ((small, 1 - height), (2 * small, 4 * height * (1 - height))):
        scales = size / pitch[0], max(size * rng.uniform(1, 2.5) / pitch[1], 1.2)
        level = rng.uniform(0, 1.2 if kind is _PALE else 0.7)
        vessels = blotches(rng, height.shape, scales) * weight - level
        lumen = np.maximum(lumen, np.clip(2.5 * vessels, 0, 1))
    return lumen * np.clip(10 * height, 0, 1)
