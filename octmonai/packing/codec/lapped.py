"""An orthonormal lapped cosine transform of A-lines: local in wavenumber and in depth at once.

Within 64 samples neither chirp nor dispersion smears a reflector much, so it needs no calibration.
Every sum is taken in a fixed order, of rounded constants, so all processors give the same bits.
"""

import numpy as np

from octmonai._kernels.lanes import inline, kernel

BLOCK = 64
_HALF = BLOCK // 2


def _rounded(values: np.ndarray) -> np.ndarray:
    return (np.round(values * 2**20) / 2**20).astype(np.float32)


_CENTRES = np.arange(BLOCK) + 0.5
_BASIS = _rounded(np.sqrt(2 / BLOCK) * np.cos(np.pi / BLOCK * np.outer(_CENTRES, _CENTRES)))
_SLOPE = _rounded(np.sin(np.pi / (2 * BLOCK) * _CENTRES))


@inline
def _fold(line: np.ndarray, way: np.float32) -> None:
    """Rotate the pairs of samples that lie equally far from each edge between two blocks."""
    for edge in range(BLOCK, len(line), BLOCK):
        around = line[edge - _HALF : edge + _HALF]
        for away in range(_HALF):
            near, far = _SLOPE[_HALF + away], way * _SLOPE[_HALF - 1 - away]
            left, right = around[_HALF - 1 - away], around[_HALF + away]
            around[_HALF - 1 - away] = near * left - far * right
            around[_HALF + away] = near * right + far * left


@inline
def _cosines(line: np.ndarray, out: np.ndarray) -> None:
    """Each block's DCT-IV, which is its own inverse."""
    for start in range(0, len(line), BLOCK):
        block, sums = line[start : start + BLOCK], out[start : start + BLOCK]
        for index in range(BLOCK):
            sums[index] = 0
        for first in range(0, BLOCK, 8):
            for index in range(BLOCK):
                total = sums[index]
                for term in range(8):
                    total += block[first + term] * _BASIS[first + term, index]
                sums[index] = total


@kernel
def forward(lines: np.ndarray) -> None:
    """Transform contiguous float32 A-lines of whole blocks, in place."""
    work = np.empty(lines.shape[1], np.float32)
    for aline in range(len(lines)):
        line = lines[aline]
        for sample in range(len(work)):
            work[sample] = line[sample]
        _fold(work, np.float32(1))
        _cosines(work, line)


@kernel
def inverse(lines: np.ndarray) -> None:
    work = np.empty(lines.shape[1], np.float32)
    for aline in range(len(lines)):
        line = lines[aline]
        for sample in range(len(work)):
            work[sample] = line[sample]
        _cosines(work, line)
        _fold(line, np.float32(-1))
