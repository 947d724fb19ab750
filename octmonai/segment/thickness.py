"""Measurements from boundaries with axes (bscan, boundary, aline), in pixel rows."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from octmonai.io.boundaries import Choroid
from octmonai.segment.views import bridged

_PIT_SHARE = 0.82  # a fovea is thinner than this share of the retina on both sides of it


def choroid_thickness(boundaries: np.ndarray) -> np.ndarray:
    return boundaries[..., 2, :] - boundaries[..., 1, :]


def measure_choroid(
    boundaries: np.ndarray, depth_um: float | None, lateral_um: float | None
) -> Choroid:
    thickness = choroid_thickness(boundaries) * (depth_um or 1)
    fovea, seen = find_fovea(boundaries, lateral_um), np.isfinite(thickness)
    return Choroid(
        float(thickness[seen].mean()) if seen.any() else np.nan,
        float(thickness[fovea]) if fovea else np.nan,
        "um" if depth_um else "pixels",
        float(seen.sum() / max(np.isfinite(boundaries[:, 1]).sum(), 1)),
        fovea,
    )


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
