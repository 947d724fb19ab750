"""The small network that denoises."""

from collections.abc import Sequence

from torch import Tensor

from octmonai.denoising.compiled import DENOISER_WIDTHS
from octmonai.models.unet import BlockUNet


class Denoiser(BlockUNet):
    """Standardised images (batch, 1, depth, aline) to the mean of many such frames."""

    def __init__(self, widths: Sequence[int] = DENOISER_WIDTHS) -> None:
        super().__init__(4, 4, widths)

    def forward(self, image: Tensor) -> Tensor:
        return 2 * self.on_pixels(image / 2)
