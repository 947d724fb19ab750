"""`networks.Synthesizer`, from its weights alone."""

from collections.abc import Mapping, Sequence

import numpy as np

from octmonai._kernels.unet import CompiledUNet


class CompiledSynthesizer:
    def __init__(
        self,
        weights: Mapping[str, np.ndarray],
        contrasts: int = 2,
        widths: Sequence[int] = (32, 48, 64, 96),
    ) -> None:
        self.body = CompiledUNet(weights, 4 * 2, 4 * 2 * contrasts, widths)

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        padded = np.pad(picture[0], 1)
        across = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
        mean = (across[:-2] + across[1:-1] + across[2:]) / 9
        above = np.cumsum(1 / (1 + np.exp(4 - 16 * mean)), axis=0) / 40
        value, spread = np.split(self.body.on_pixels(np.array([4 * picture[0] - 1.5, above])), 2)
        return np.concatenate([(1 + value) / 2, 0.15 * np.exp(spread.clip(-4, 2))])
