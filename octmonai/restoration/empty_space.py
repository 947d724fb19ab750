"""Where a B-scan's evidence ends. Below that, a few A-lines tell the restorer all that it needs."""

import numpy as np

from octmonai._kernels.lanes import kernel
from octmonai.signal.evidence import DETECTION
from octmonai.signal.smoothing import window_mean

SEAM = 16  # rows of blocks, over which the whole estimate gives way to that of the strip
_MARGIN = 44  # rows of blocks below the last that shows anything, the seam among them
_GROUP = 4  # neighbouring columns of blocks, so that the strip's speckle keeps its size
_STRIP_COST = 1.35  # of a column, against one of a whole B-scan
_WORTHWHILE = 0.95  # the largest share of the whole B-scan's time at which to use the strip
# Windows of blocks, and by how much noise alone hardly ever raises the mean evidence in one.
_PATCHES = {(1, 2): 0.85, (3, 4): 0.3, (6, 12): 0.14}
_FAINTEST = 0.25  # the excess of a whole row, as a share of the evidence of the emptiest


def strip_columns(columns: int) -> np.ndarray:
    starts = np.linspace(0, columns - _GROUP, max(6, columns // 32)).astype(int)
    return (starts[:, None] + np.arange(_GROUP)).ravel()


def busy_rows(blocks: np.ndarray) -> int:
    """How many rows of evidence (row, column, channel) the network must see at full width. That
    is all of them, unless the strip would save time."""
    rows, columns, _ = blocks.shape
    most = rows * (_WORTHWHILE - _STRIP_COST * len(strip_columns(columns)) / columns)
    if most <= _MARGIN:
        return rows
    evidence = _mean_detection(blocks)
    profile = window_mean(evidence.mean(axis=1)[None], (1, 7))[0]
    emptiest = np.sort(profile)[rows // 6]
    busy = profile > (1 + _FAINTEST) * emptiest
    evidence -= evidence[~busy].mean(axis=0)  # some A-lines are noisier than others
    for window, excess in _PATCHES.items():
        busy |= window_mean(evidence, window).max(axis=1) > excess
    end = _MARGIN + np.flatnonzero(busy).max(initial=0)
    return int(end) if end < most else rows


@kernel
def _mean_detection(blocks: np.ndarray) -> np.ndarray:
    means = np.empty(blocks.shape[:2], np.float32)
    for row in range(len(blocks)):
        for column in range(blocks.shape[1]):
            total = np.float32(0)
            for pixel in range(4):
                total += blocks[row, column, DETECTION + pixel]
            means[row, column] = total / 4
    return means
