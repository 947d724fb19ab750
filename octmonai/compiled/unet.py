"""`networks.unet.BlockUNet.body`, from its weights alone."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from octmonai.compiled.layers import Layer, add_enlarged, aligned, convolve, output_shape, prepare
from octmonai.signal.lanes import LANES

_Map = tuple[np.ndarray, float]  # with its peak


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
        if self.inputs < LANES:
            blocks = np.pad(blocks, ((0, 0), (0, 0), (0, LANES - self.inputs)))
        try:
            memory = self._spare.pop()
        except IndexError:
            memory = {}
        head = self._run(np.ascontiguousarray(blocks, np.float32), memory)
        result = finish(head) if finish else head.transpose(2, 0, 1)[: self.outputs].copy()
        self._spare.append(memory)
        return result

    def _run(self, blocks: np.ndarray, memory: dict[object, np.ndarray]) -> np.ndarray:
        def take(place: object, size: int) -> np.ndarray:
            if len(memory.get(place, ())) < size:
                memory[place] = aligned(size)
            return memory[place][:size]

        def apply(layer: Layer, x: np.ndarray, peak: float, place: object) -> _Map:
            shape = output_shape(x, layer)
            y = take(place, math.prod(shape)).reshape(shape)
            return y, convolve(x, peak, layer, y, take("work", layer.room))

        x, skips = apply(self.stem, blocks, float(max(blocks.max(), -blocks.min())), 0), []
        for down, encode in self.down:
            skips.append(x[0])
            x = apply(encode, *apply(down, *x, "wide"), len(skips))
        for narrow, decode in reversed(self.up):
            skip = skips.pop()
            peak = add_enlarged(skip, apply(narrow, *x, "narrow")[0], len(skips) > 1)
            x = apply(decode, skip, peak, "wide")
        return apply(self.head, *x, "narrow")[0]
