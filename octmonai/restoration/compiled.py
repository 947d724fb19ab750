"""The networks of `networks.py`, from their weights alone."""

from collections.abc import Mapping, Sequence

import numpy as np

from octmonai._kernels.lanes import (
    LANES,
    decibels,
    exponential,
    kernel,
    larger,
    load,
    scratch,
    store,
    transpose,
    zeros,
)
from octmonai._kernels.unet import CompiledUNet
from octmonai.restoration.empty_space import SEAM, busy_rows, strip_columns
from octmonai.signal.evidence import CHANNELS, EXCESS
from octmonai.signal.smoothing import window_mean

WIDTHS = (32, 48, 64, 96, 96)
# The whole estimate's weight in each row of the seam. Its last rows, beside the cut, have none.
_CROSSFADE = np.linspace(1.3, -0.3, 2 * SEAM).clip(0, 1)[:, None]


class CompiledRestorer:
    def __init__(self, weights: Mapping[str, np.ndarray], widths: Sequence[int] = WIDTHS) -> None:
        self.body = CompiledUNet(weights, len(CHANNELS), 3 * 4, widths)

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        """Evidence (channel, depth / 2, aline / 2) to level and error, (2, depth, aline)."""
        blocks = np.ascontiguousarray(evidence.transpose(1, 2, 0), np.float32)
        rows, columns, _ = blocks.shape
        end = busy_rows(blocks)
        result = np.empty((2, 2 * rows, 2 * columns), np.float32)
        self.body(blocks[:end], lambda head: _estimate(head, blocks, 0, result))
        if end < rows:
            seam = result[:, 2 * (end - SEAM) : 2 * end]
            whole = seam.copy()
            _estimate(self._head_by_row(blocks)[end - SEAM :], blocks, end - SEAM, result)
            seam += (whole - seam) * _CROSSFADE
        return result

    def _head_by_row(self, blocks: np.ndarray) -> np.ndarray:
        """The head's map as one column: its mean across a strip of the B-scan."""
        strip = blocks.take(strip_columns(blocks.shape[1]), axis=1)
        return window_mean(self.body(strip, _row_means), (5, 1))[:, None]


class CompiledImageRestorer:
    def __init__(self, weights: Mapping[str, np.ndarray], widths: Sequence[int] = WIDTHS) -> None:
        self.body = CompiledUNet(weights, 4, 4, widths)

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        return picture + self.body.on_pixels(4 * picture - 2) / 4


@kernel
def _row_means(head: np.ndarray) -> np.ndarray:
    rows, columns, _ = head.shape
    means = np.empty((rows, LANES), np.float32)
    for row in range(rows):
        total = zeros()
        for column in range(columns):
            total = total + load(head, (row * columns + column) * LANES)
        store(means, row * LANES, total / columns)
    return means


@kernel
def _estimate(head: np.ndarray, evidence: np.ndarray, top: int, result: np.ndarray) -> None:
    """Fill `result` for the rows of blocks from `top`. A `head` of one column serves for all."""
    (rows, head_columns, _), (_, columns, channels) = head.shape, evidence.shape
    block, said, seen = scratch(LANES), scratch(LANES), scratch(LANES)
    excess = 4 * evidence[0, 0, EXCESS] - 2
    for row in range(top, top + rows):
        for first in range(0, columns, LANES):
            # Turned, so that each lane holds one of 16 neighbouring blocks.
            for lane in range(LANES):
                at = (row - top) * head_columns + min(first + lane, head_columns - 1)
                store(block, lane * LANES, load(head, at * LANES))
                at = row * columns + min(first + lane, columns - 1)
                store(seen, lane * LANES, load(evidence, at * channels))
            transpose(block, said, 0)
            transpose(seen, seen, 0)
            for pixel in range(4):
                measured = larger(exponential(2 * load(seen, pixel * LANES), -80, 80) - 1, 0)
                share = exponential(3 * load(said, pixel * LANES) + excess, -30, 30)
                unseen = exponential(3 * load(said, (4 + pixel) * LANES), -12, 30)
                error = 3 * exponential(load(said, (8 + pixel) * LANES), -6, 3)
                store(block, pixel * LANES, decibels(unseen + measured * share))
                store(block, (4 + pixel) * LANES, error)
            for line in range(4):
                target = result[line // 2, 2 * row + line % 2, 2 * first :]
                left = block[2 * line * LANES :]
                for lane in range(min(LANES, columns - first)):
                    target[2 * lane], target[2 * lane + 1] = left[lane], left[LANES + lane]
