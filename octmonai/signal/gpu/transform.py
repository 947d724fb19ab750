"""Stored values to dBFS images, by the CPU's plan and in float32.

The gridding matrix is a narrow band, so it is cut into small dense blocks for one batched product.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from octmonai.errors import note
from octmonai.scanner import Scanner
from octmonai.scanner.layout import code_scale
from octmonai.scanner.profile import NO_SIGNAL_DB
from octmonai.signal.background import is_saturated
from octmonai.signal.gpu.robust import correct
from octmonai.signal.gridding import make_grid, window_weights


class _Band(NamedTuple):
    pixels: Tensor  # (block, tap)
    weights: Tensor  # (block, tap, point and its real or imaginary part)
    gains_db: Tensor  # (depth, 1)
    window: Tensor  # (pixel)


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
    parts = pixels, weights.view("f4"), gains_db, window.astype(np.float32)
    return _Band(*(torch.from_numpy(part).to(device) for part in parts))


class Transform:
    """It never waits for the device, so what it saw is checked at the end.

    `fused` compiles the steps before and after the product, which saves memory traffic and
    takes some seconds at first.
    """

    def __init__(self, stored: Scanner, coarse: Scanner, device: torch.device, fused: bool) -> None:
        self.scanner = coarse
        self._zero, self._step = code_scale(stored)
        self._levels, self._extents = 2**stored.bits, list[Tensor]()
        self._band, self._reference = _band(self.scanner, device), None
        if self.scanner.reference:
            self._reference = torch.tensor(self.scanner.reference, dtype=torch.float32).to(device)
        self._steps = (_fused(_fringes), _fused(_decibels)) if fused else (_fringes, _decibels)

    def __call__(self, values: Tensor, images: Tensor) -> None:
        """Fill `images` from `values`, both with three axes."""
        scanner, (*_, gains_db, window) = self.scanner, self._band
        scale = self._zero, self._step, self._levels // 2**scanner.bits, 2**scanner.bits - 1
        flat = scanner.background == "none"
        fringes, spectrum, valid, *extent = self._steps[0](values, scale, self._reference, flat)
        self._extents += extent
        field = self._transformed(fringes)
        if scanner.background == "robust":
            field = correct(
                field, self._transformed(spectrum), fringes, spectrum, valid, window,
                with_offsets=self._reference is None,
            )  # fmt: skip
        self._steps[1](torch.view_as_real(field), gains_db, scanner.flip_depth, images)

    def _transformed(self, fringes: Tensor) -> Tensor:
        """Fringes (bscan, aline, sample) to their field (bscan, aline, depth)."""
        pixels, weights, gains_db, _ = self._band
        taps = fringes.flatten(0, 1)[:, pixels]
        grid = taps.new_empty(len(taps), len(weights), weights.shape[2])
        with _whole_float32():
            torch.bmm(taps.transpose(0, 1), weights, out=grid.transpose(0, 1))
        field = torch.fft.fft(torch.view_as_complex(grid.view(*fringes.shape[:2], -1, 2)))
        return field[..., : len(gains_db)]

    def saw_only_codes(self) -> bool:
        """False too for a range so narrow that it might be of volts."""
        low, high = ((torch.stack(self._extents).cpu() - self._zero) / self._step).aminmax()
        return bool(low >= 0 and high < self._levels and high - low >= self._levels / 128)


@contextmanager
def _whole_float32() -> Iterator[None]:
    """Without TF32, which keeps only 10 bits of each number.

    This switch can be read whichever of PyTorch's two ways the user has set it in.
    """
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "ieee"
    try:
        yield
    finally:
        matmul.fp32_precision = before


def _fringes(
    values: Tensor, scale: tuple[float, float, int, int], background: Tensor | None, flat: bool
) -> tuple[Tensor, ...]:
    """The fringes, the spectrum that was subtracted, the valid A-lines, and the values' range."""
    (zero, step, divisor, top), codes = scale, values.float()
    low, high = codes.aminmax()
    codes = codes - zero if zero else codes
    if step != 1:  # whole numbers lose their unused bits, but averaged codes keep their fractions
        codes = codes / step if values.is_floating_point() else (codes / step).floor_()
    if values.is_floating_point():
        codes = codes.clamp(max=(top + 1) * divisor - 1)
    codes = (codes / divisor).floor_() if divisor != 1 else codes
    bscans, alines, samples = codes.shape
    top_codes = (codes == top).sum(2, keepdim=True, dtype=torch.float32)
    middle = top_codes.sort(dim=1).values[:, (alines - 1) // 2 : alines // 2 + 1]
    valid = ~is_saturated(top_codes, middle.mean(1, keepdim=True), samples)
    if background is None:
        background = (codes * valid).sum(1, keepdim=True) / valid.sum(1, keepdim=True)
        background = background.mean(2, keepdim=True) if flat else background
    return codes - background, background.expand(bscans, 1, samples), valid, low, high


def _decibels(parts: Tensor, gains_db: Tensor, flip: bool, images: Tensor) -> None:
    magnitude = torch.hypot(*parts.unbind(3)).mT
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
