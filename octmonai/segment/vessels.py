"""The choroidal vascularity index: luminal over total area (Agrawal et al., Sci. Rep. 6, 21090,
2016), with lumens found by Niblack's local threshold (Sonoda et al., IOVS 55, 3893, 2014)."""

import numpy as np
from scipy.ndimage import median_filter, uniform_filter

from octmonai.segment.thickness import label_map

_WINDOW_UM = (200, 600)  # in depth, and across
_K = -0.05
_WHOLE = 0.05  # the whole choroid's weight in each window, which settles one that is all alike


def vessel_mask(
    picture: np.ndarray, rows: np.ndarray, depth_um: float, lateral_um: float
) -> np.ndarray:
    """One B-scan's labels: 1 for the choroid's stroma, and 2 for its lumens."""
    choroid = label_map(rows, len(picture)) == 2
    result, depths = choroid.astype(np.uint8), np.flatnonzero(choroid.any(axis=1))
    if not depths.size:
        return result
    band = slice(depths[0], depths[-1] + 1)
    values, inside = median_filter(picture[band], 3).astype(float), choroid[band]
    size = [
        max(round(um / pitch), 3)
        for um, pitch in zip(_WINDOW_UM, (depth_um, lateral_um), strict=True)
    ]
    share = uniform_filter(inside.astype(float), size) + _WHOLE
    mean, square = (
        (uniform_filter(own * inside, size) + _WHOLE * own[inside].mean()) / share
        for own in (values, values**2)
    )
    result[band] += inside & (values < mean + _K * np.sqrt(np.maximum(square - mean**2, 0)))
    return result
