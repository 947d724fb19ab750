"""The small network that estimates polarization contrast from intensity."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from octmonai.models.unet import BlockUNet


class Synthesizer(BlockUNet):
    """Intensity pictures (batch, 1, depth, aline) to each of `contrasts`, about 0 to 1, followed
    by the standard deviation of each.

    Polarization changes all along the light's path, so it is also shown how much tissue lies above.
    """

    def __init__(self, contrasts: int = 2, widths: Sequence[int] = (32, 48, 64, 96)) -> None:
        super().__init__(4 * 2, 4 * 2 * contrasts, widths)

    def forward(self, picture: Tensor) -> Tensor:
        above = (16 * avg_pool2d(picture, 3, 1, 1) - 4).sigmoid().cumsum(dim=2) / 40
        value, spread = self.on_pixels(torch.cat([4 * picture - 1.5, above], dim=1)).chunk(2, dim=1)
        return torch.cat([(1 + value) / 2, 0.15 * spread.clamp(-4, 2).exp()], dim=1)
