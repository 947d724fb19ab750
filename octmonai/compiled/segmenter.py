"""`networks.segmenter.Segmenter`, from its weights alone."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from octmonai.compiled.unet import CompiledUNet

RETINA_WIDTHS, CHOROID_WIDTHS = (16, 32, 48, 64, 64), (16, 32, 64, 80, 80)


class CompiledSegmenter:
    def __init__(
        self,
        weights: Mapping[str, np.ndarray],
        retina: Sequence[int] = RETINA_WIDTHS,
        choroid: Sequence[int] = CHOROID_WIDTHS,
    ) -> None:
        def own(prefix: str) -> dict[str, np.ndarray]:
            return {k.removeprefix(prefix): w for k, w in weights.items() if k.startswith(prefix)}

        self.retina = partial(_costs, CompiledUNet(own("retina."), 4 * 2, 4 * 2, retina))
        self.choroid = partial(_costs, CompiledUNet(own("choroid."), 4 * 3, 4, choroid))


def _costs(body: CompiledUNet, view: np.ndarray) -> np.ndarray:
    channels, depths, alines = view.shape
    even = np.pad(view, ((0, 0), (0, depths % 2), (0, alines % 2)), "edge")
    rows, columns = even.shape[1] // 2, even.shape[2] // 2
    blocks = even.reshape(channels, rows, 2, columns, 2).transpose(1, 3, 0, 2, 4)
    found = body(blocks.reshape(rows, columns, -1)).reshape(-1, 2, 2, rows, columns)
    pixels = found.transpose(0, 3, 1, 4, 2).reshape(-1, *even.shape[1:])[:, :depths, :alines]
    logits = np.pad(4 * pixels - 5, ((0, 0), (0, 1), (0, 0)))
    logits -= logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(np.maximum(logits, -30)).sum(axis=1, keepdims=True))
