"""Stored values to dBFS images, by the CPU's plan and in float32.

The gridding matrix is a narrow band, so it is cut into small dense blocks for one batched product.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from octmonai.errors import note
from octmonai.scanner import Scanner
from octmonai.scanner.layout import code_scale
from octmonai.scanner.profile import NO_SIGNAL_DB
from octmonai.signal.background import is_junk
from octmonai.signal.gridding import make_grid, window_weights


class _Band(NamedTuple):
    pixels: Tensor  # (block, tap)
    weights: Tensor  # (block, tap, point and its real or imaginary part)
    gains_db: Tensor  # (depth, 1)


@lru_cache(maxsize=8)
def _band(scanner: Scanner, device: torch.device) -> _Band:
    grid = make_grid(scanner)
    width = math.gcd(grid.size, 32)
    # Turned so that the FFT leaves the depths first, and in order.
    turn = np.exp(-2j * np.pi * np.arange(grid.size) * grid.frequencies[0] / grid.size)
    matrix = grid.matrix().tocsc()
    blocks = [matrix[:, first : first + width] for first in range(0, grid.size, width)]
    reached = [np.unique(block.indices) for block in blocks]
    taps, window = -(-max(map(len, reached)) // 4) * 4, window_weights(scanner)
    pixels, weights = np.zeros((len(blocks), taps), int), np.zeros((len(blocks), taps, width), "c8")
    for number, (block, own) in enumerate(zip(blocks, reached, strict=True)):
        pixels[number, : len(own)] = own
        weights[number, : len(own)] = block[own].toarray() * window[own, None]
    weights *= turn.reshape(-1, 1, width) * 2.0**-scanner.bits
    gains_db = -20 * np.log10(grid.taper[:, None], dtype=np.float32)
    return _Band(*(torch.from_numpy(a).to(device) for a in (pixels, weights.view("f4"), gains_db)))


class Transform:
    """It never waits for the device, so what it saw is checked at the end.

    `fused` compiles the steps before and after the product, which saves memory traffic and
    takes some seconds at first.
    """

    def __init__(
        self, stored: Scanner, bits: int | None, device: torch.device, fused: bool
    ) -> None:
        self.scanner = stored.decoded().at_bits(stored.bits if bits is None else bits)
        self._zero, self._step = code_scale(stored)
        self._levels, self._extents = 2**stored.bits, list[Tensor]()
        self._band, self._reference = _band(self.scanner, device), None
        if self.scanner.reference:
            self._reference = torch.tensor(self.scanner.reference, dtype=torch.float32).to(device)
        self._steps = (_fused(_taps), _fused(_decibels)) if fused else (_taps, _decibels)

    def __call__(self, values: Tensor, images: Tensor) -> None:
        """Fill `images` from `values`, both with three axes."""
        scanner, (pixels, weights, gains_db) = self.scanner, self._band
        scale = self._zero, self._step * self._levels / 2**scanner.bits, 2**scanner.bits - 1
        flat = scanner.background == "none"
        taps, *extent = self._steps[0](values, scale, self._reference, flat, pixels)
        self._extents += extent
        grid = taps.new_empty(len(taps), len(weights), weights.shape[2])
        precision = torch.get_float32_matmul_precision()  # TF32 keeps only 10 bits of each number
        torch.set_float32_matmul_precision("highest")
        torch.bmm(taps.transpose(0, 1), weights, out=grid.transpose(0, 1))
        torch.set_float32_matmul_precision(precision)
        field = torch.fft.fft(torch.view_as_complex(grid.view(*values.shape[:2], -1, 2)))
        self._steps[1](torch.view_as_real(field), gains_db, scanner.flip_depth, images)

    def saw_only_codes(self) -> bool:
        """False too for a range so narrow that it might be of volts."""
        low, high = ((torch.stack(self._extents).cpu() - self._zero) / self._step).aminmax()
        return bool(low >= 0 and high < self._levels and high - low >= self._levels / 128)


def _taps(
    values: Tensor,
    scale: tuple[float, float, int],
    background: Tensor | None,
    flat: bool,
    pixels: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """The fringes with axes (A-line of any B-scan, block, tap), and the values' range."""
    (zero, step, top), codes = scale, values.float()
    low, high = codes.aminmax()
    codes = codes - zero if zero else codes
    codes = (codes / step).floor_() if step != 1 else codes
    if background is None:
        _, alines, samples = codes.shape
        saturated = (codes == top).sum(2, keepdim=True, dtype=torch.float32)
        middle = saturated.sort(dim=1).values[:, (alines - 1) // 2 : alines // 2 + 1]
        sound = ~is_junk(saturated, middle.mean(1, keepdim=True), samples)
        background = (codes * sound).sum(1, keepdim=True) / sound.sum(1, keepdim=True)
        background = background.mean(2, keepdim=True) if flat else background
    return (codes - background).flatten(0, 1)[:, pixels], low, high


def _decibels(parts: Tensor, gains_db: Tensor, flip: bool, images: Tensor) -> None:
    magnitude = torch.hypot(*parts[:, :, : len(gains_db)].unbind(3)).mT
    levels = torch.add(gains_db, magnitude.log10_(), alpha=20).clamp_(min=NO_SIGNAL_DB)
    images.copy_(levels.flip(1) if flip else levels)


@cache
def _fused(step: Callable[..., Any]) -> Callable[..., Any]:
    """`step`, compiled if this machine can: that takes Triton and a C compiler."""
    current = torch.compile(step)

    def run(*arguments: Any) -> Any:
        nonlocal current
        try:
            return current(*arguments)
        except torch._dynamo.exc.TorchDynamoException:
            note("torch.compile does not work here, so the GPU reconstructs more slowly.")
            current = step
            return step(*arguments)

    return run
