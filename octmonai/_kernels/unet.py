"""`models.unet.BlockUNet.body`, from its weights alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numba.core.registry import cpu_target

from octmonai._kernels.lanes import HALF, LANES
from octmonai._kernels.layers import (
    Layer,
    add_enlarged,
    aligned,
    convolve,
    fill_map,
    fill_pixels,
    output_shape,
    prepare,
    to_blocks,
)
from octmonai.threads import spare_cores, with_help

# Memory sets the pace, so maps are kept in float16 if the processor can convert that.
_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
_STORED = HALF if "+f16c" in _FEATURES or _TRIPLE.startswith(("aarch64", "arm64")) else np.float32
_LARGEST_HALF = 65_000
_LEAST_SHARED = 2**17  # values of a map that are worth waking another thread for


class CompiledUNet:
    """Several threads may call it at once."""

    def __init__(
        self, weights: Mapping[str, np.ndarray], inputs: int, outputs: int, widths: Sequence[int]
    ) -> None:
        def layer(name: str, sizes: tuple[int, int], taps: int = 3, stride: int = 1) -> Layer:
            # The kernels check no bounds, so this is what keeps a damaged file harmless.
            weight, bias = weights[f"{name}.weight"], weights[f"{name}.bias"]
            if (weight.shape, bias.shape) != ((sizes[1], sizes[0], taps, taps), sizes[1:]):
                raise ValueError(f"{name} has the wrong size")
            return prepare(weight, bias, stride, residual=name.startswith("encode"))

        self.inputs, self.outputs = inputs, outputs
        self.stem = layer("stem", (inputs, widths[0]))
        self.head = layer("head", (widths[0], outputs), taps=1)
        self.down, self.up = [], []
        for n, (fine, coarse) in enumerate(pairwise(widths)):
            down = layer(f"down.{n}", (fine, coarse), stride=2)
            self.down.append((down, layer(f"encode.{n}", (coarse, coarse))))
            narrow = layer(f"narrow.{n}", (coarse, fine), taps=1)
            self.up.append((narrow, layer(f"decode.{n}", (fine, fine))))
        if len(weights) != 2 * (2 + 4 * len(self.down)):
            raise ValueError("it holds more layers than its card says")
        # Fresh memory would cost as much in page faults as the arithmetic does.
        self._spare: list[dict[object, np.ndarray]] = []

    def __call__(
        self, blocks: np.ndarray, finish: Callable[[np.ndarray], Any] | None = None
    ) -> Any:
        """One image's blocks (row, column, channel) to outputs (channel, row, column).

        `finish` makes the result instead, from the head's own map, which it must not keep.
        """
        if blocks.ndim != 3 or blocks.shape[2] != self.inputs:
            raise ValueError(f"expected blocks of {self.inputs} channels, not {blocks.shape}")
        try:
            memory = self._spare.pop()
        except IndexError:
            memory = {}
        blocks = np.ascontiguousarray(blocks, np.float32)
        head, peak = self._run(blocks, memory, _STORED)
        if peak > _LARGEST_HALF:
            head, _ = self._run(blocks, memory, np.float32)
        if finish:
            result = finish(head)
        else:
            values = head.view(np.float16) if head.dtype == HALF else head
            result = values.transpose(2, 0, 1)[: self.outputs].astype(np.float32, order="C")
        self._spare.append(memory)
        return result

    def on_pixels(self, image: np.ndarray) -> np.ndarray:
        """For input and output (channel, depth, aline) at full resolution."""
        result = np.empty((self.outputs // 4, *image.shape[1:]), np.float32)
        self(to_blocks(np.ascontiguousarray(image, np.float32)), partial(fill_pixels, result))
        return result

    def _run(
        self, blocks: np.ndarray, memory: dict[object, np.ndarray], dtype: type
    ) -> tuple[np.ndarray, float]:
        """The head's map, and the highest peak of any."""

        def take(place: object, shape: tuple[int, ...], dtype: type = dtype) -> np.ndarray:
            size = math.prod(shape) * np.dtype(dtype).itemsize // 4
            if len(memory.get(place, ())) < size:
                memory[place] = aligned(size)
            return memory[place][:size].view(dtype).reshape(shape)

        def apply(layer: Layer, x: np.ndarray, place: object) -> np.ndarray:
            """`x` is the map that was written last."""
            y = take(place, output_shape(x, layer))
            parts = min(1 + spare_cores(), x.size // _LEAST_SHARED + 1)
            work = [take(("work", part), (layer.room,), np.float32) for part in range(parts)]
            own = with_help(lambda n: convolve(x, peaks[-1], layer, y, work[n], n, parts), parts)
            peaks.append(max(own))
            return y

        x = take("wide", (*blocks.shape[:2], -(-self.inputs // LANES) * LANES))
        peaks, skips = [fill_map(x, blocks)], []
        x = apply(self.stem, x, 0)
        for down, encode in self.down:
            skips.append(x)
            x = apply(encode, apply(down, x, "wide"), len(skips))
        for narrow, decode in reversed(self.up):
            skip = skips.pop()
            peaks.append(add_enlarged(skip, apply(narrow, x, "narrow"), len(skips) > 1))
            x = apply(decode, skip, "wide")
        return apply(self.head, x, "narrow"), max(peaks)
