"""`networks.Segmenter`, from its weights alone."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from octmonai._kernels.unet import CompiledUNet

RETINA_WIDTHS, CHOROID_WIDTHS = (16, 32, 48, 64, 64), (16, 32, 64, 80, 80)


class CompiledSegmenter:
    def __init__(
        self,
        weights: Mapping[str, np.ndarray],
        retina: Sequence[int] = RETINA_WIDTHS,
        choroid: Sequence[int] = CHOROID_WIDTHS,
        refines_bm: bool = False,
    ) -> None:
        def own(prefix: str) -> dict[str, np.ndarray]:
            return {k.removeprefix(prefix): w for k, w in weights.items() if k.startswith(prefix)}

        self.retina = partial(_costs, CompiledUNet(own("retina."), 4 * 2, 4 * 2, retina))
        self.choroid = partial(
            _costs, CompiledUNet(own("choroid."), 4 * 3, 4 + 4 * refines_bm, choroid)
        )


def _costs(body: CompiledUNet, view: np.ndarray) -> np.ndarray:
    logits = np.pad(4 * body.on_pixels(view) - 5, ((0, 0), (0, 1), (0, 0)))
    logits -= logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(np.maximum(logits, -30)).sum(axis=1, keepdims=True))
