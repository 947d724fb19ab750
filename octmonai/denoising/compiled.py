"""`networks.Denoiser`, from its weights alone."""

from collections.abc import Mapping, Sequence

import numpy as np

from octmonai._kernels.unet import CompiledUNet

DENOISER_WIDTHS = (16, 32, 48, 64)


class CompiledDenoiser:
    def __init__(
        self, weights: Mapping[str, np.ndarray], widths: Sequence[int] = DENOISER_WIDTHS
    ) -> None:
        # The network's factors of 2 go into its first and last layers.
        halved = {"stem.weight": weights["stem.weight"] / 2}
        doubled = {name: 2 * weights[name] for name in ("head.weight", "head.bias")}
        self.body = CompiledUNet({**weights, **halved, **doubled}, 4, 4, widths)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return self.body.on_pixels(image)
