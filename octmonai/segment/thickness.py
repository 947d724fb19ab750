"""Measurements from boundaries with axes (bscan, boundary, aline), in pixel rows."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from octmonai.segment.views import bridged

_PIT_SHARE = 0.82  # a fovea is thinner than this share of the retina on both sides of it


def choroid_thickness(
    boundaries: np.ndarray, depth_um: float = 1, lateral_um: float | None = None
) -> np.ndarray:
    """(bscan, aline). With `lateral_um`, along the perpendicular to BM; else along the A-line."""
    along_aline = (boundaries[:, 2] - boundaries[:, 1]) * depth_um
    if lateral_um is None:
        return along_aline
    result, x = along_aline.copy(), np.arange(boundaries.shape[2]) * lateral_um
    for thickness, (_, bm, csi) in zip(result, boundaries * depth_um, strict=True):
        if (seen := np.isfinite(thickness)).sum() < 2:
            continue
        slope = np.gradient(np.interp(x, x[seen], bm[seen]), x)
        angle = np.arctan(gaussian_filter1d(slope, 100 / lateral_um, mode="nearest"))
        for _ in range(12):  # walk along the perpendicular until it meets the CSI
            gap = np.interp(x - thickness * np.sin(angle), x[seen], csi[seen]) - bm
            thickness += (gap - thickness * np.cos(angle)) * np.cos(angle)
    return result


def find_fovea(boundaries: np.ndarray, lateral_um: float | None) -> tuple[int, int] | None:
    """The B-scan and A-line of the deepest pit in the retina, if there is a clear one."""
    pits = []
    for bscan, (ilm, bm, _) in enumerate(boundaries):
        seen = np.isfinite(bm - ilm)
        if not seen.any():
            continue
        side = 800 / lateral_um if lateral_um else np.ptp(np.flatnonzero(seen)) / 8
        side = max(round(side), 1)  # A-lines from a pit to its rim
        retina = np.where(seen, gaussian_filter1d(bridged(bm - ilm), side / 20), np.nan)
        around = np.pad(retina, side, constant_values=np.nan)
        in_pit = retina / np.minimum(around[: -2 * side], around[2 * side :]) < _PIT_SHARE
        if in_pit.any():
            aline = int(np.where(in_pit, retina, np.inf).argmin())
            pits.append((retina[aline], bscan, aline))
    return min(pits)[1:] if pits else None


def label_map(rows: np.ndarray, depths: int) -> np.ndarray:
    """One B-scan's labels (depth, aline): 1 from the ILM to BM, 2 from there to the CSI, else 0."""
    depth = np.arange(depths)[:, None]
    ilm, bm, csi = rows
    return (((depth >= ilm) & (depth < bm)) + 2 * ((depth >= bm) & (depth < csi))).astype(np.uint8)
