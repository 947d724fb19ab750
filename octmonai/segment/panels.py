"""Finding the B-scan in a vendor's picture export, among margins, captions and a fundus panel."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

_NARROWEST = 48
Panel = tuple[slice, slice]


def find_panels(picture: np.ndarray) -> list[Panel]:
    """The parts of a picture (0 to 1) between its vertical seams, without their margins."""
    whole = _trimmed(picture, (slice(0, picture.shape[0]), slice(0, picture.shape[1])))
    inner = picture[whole]
    if min(inner.shape) < _NARROWEST:
        return []
    # A seam is a jump in brightness down most of the height; tissue has those in a few rows only.
    bands = inner[: len(inner) // 8 * 8].reshape(-1, 8, inner.shape[1]).mean(axis=1)
    smooth = uniform_filter1d(bands, 3, axis=1)
    jumps = np.pad(np.median(np.abs(smooth[:, 3:] - smooth[:, :-3]), axis=0), (2, 1))
    cuts = [0, inner.shape[1]]
    while jumps.max() > max(0.1, 6 * float(np.median(jumps))):
        cuts.append(int(jumps.argmax()))
        jumps[max(cuts[-1] - 4, 0) : cuts[-1] + 5] = 0
    left = whole[1].start
    panels = [
        _trimmed(picture, (whole[0], slice(left + a, left + b))) for a, b in pairwise(sorted(cuts))
    ]
    return [panel for panel in panels if min(picture[panel].shape) >= _NARROWEST]


def _trimmed(picture: np.ndarray, panel: Panel) -> Panel:
    """Without the bright lines along its edges that are of one colour but for some lettering.

    Black margins stay: they are as dark as the vitreous, which has no edge to find.
    """
    kept = []
    for axis, span in enumerate(panel):
        lines = np.moveaxis(picture[panel], axis, 0)[:, ::4]
        ends = [0, len(lines)]
        for end, edge, inward in ((0, lines[0], lines), (1, lines[-1], lines[::-1])):
            if (colour := float(np.median(edge))) > 0.25:
                margin = (np.abs(inward - colour) < 0.02).mean(axis=1) > 0.6
                ends[end] += (1 - 2 * end) * int(np.argmin(np.r_[margin, False]))
        kept.append(slice(span.start + ends[0], span.start + max(ends)))
    return kept[0], kept[1]
