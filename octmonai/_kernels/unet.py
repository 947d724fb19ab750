"""`models.unet.BlockUNet.body`, from its weights alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np
from numba.core.registry import cpu_target

from octmonai._kernels.lanes import HALF, LANES
from octmonai._kernels.layers import (
    Layer,
    add_enlarged,
    aligned,
    convolve,
    fill_map,
    output_shape,
    prepare,
)

# Memory sets the pace, so maps are kept in float16 if the processor can convert that.
_TRIPLE, _, _FEATURES = cpu_target.target_context.codegen().magic_tuple()
_STORED = HALF if "+f16c" in _FEATURES or _TRIPLE.startswith(("aarch64", "arm64")) else np.float32
_LARGEST_HALF = 65_000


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
        self, blocks: np.ndarray, finish: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> np.ndarray:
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
        channels, depths, alines = image.shape
        even = np.pad(image, ((0, 0), (0, depths % 2), (0, alines % 2)), "edge")
        rows, columns = even.shape[1] // 2, even.shape[2] // 2
        blocks = even.reshape(channels, rows, 2, columns, 2).transpose(1, 3, 0, 2, 4)
        found = self(blocks.reshape(rows, columns, -1)).reshape(-1, 2, 2, rows, columns)
        return found.transpose(0, 3, 1, 4, 2).reshape(-1, *even.shape[1:])[:, :depths, :alines]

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
            y, work = take(place, output_shape(x, layer)), take("work", (layer.room,), np.float32)
            peaks.append(convolve(x, peaks[-1], layer, y, work))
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
