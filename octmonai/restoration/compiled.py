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
)
from octmonai._kernels.unet import CompiledUNet
from octmonai.signal.evidence import CHANNELS, EXCESS

WIDTHS = (32, 48, 64, 96, 96)


class CompiledRestorer:
    def __init__(self, weights: Mapping[str, np.ndarray], widths: Sequence[int] = WIDTHS) -> None:
        self.body = CompiledUNet(weights, len(CHANNELS), 3 * 4, widths)

    def __call__(self, evidence: np.ndarray) -> np.ndarray:
        """Evidence (channel, depth / 2, aline / 2) to level and error, (2, depth, aline)."""
        blocks = np.ascontiguousarray(evidence.transpose(1, 2, 0), np.float32)
        return self.body(blocks, lambda head: _estimate(head, blocks))


class CompiledImageRestorer:
    def __init__(self, weights: Mapping[str, np.ndarray], widths: Sequence[int] = WIDTHS) -> None:
        self.body = CompiledUNet(weights, 4, 4, widths)

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        return picture + self.body.on_pixels(4 * picture - 2) / 4


@kernel
def _estimate(head: np.ndarray, evidence: np.ndarray) -> np.ndarray:
    rows, columns, channels = evidence.shape
    result = np.empty((2, 2 * rows, 2 * columns), np.float32)
    block, said, seen = scratch(LANES), scratch(LANES), scratch(LANES)
    excess = 4 * evidence[0, 0, EXCESS] - 2
    for row in range(rows):
        for first in range(0, columns, LANES):
            # Turned, so that each lane holds one of 16 neighbouring blocks.
            for lane in range(LANES):
                at = row * columns + min(first + lane, columns - 1)
                store(block, lane * LANES, load(head, at * LANES))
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
    return result
