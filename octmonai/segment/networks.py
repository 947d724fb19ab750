"""The learnt costs of the graph search."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional

from octmonai.models.unet import BlockUNet
from octmonai.segment.compiled import CHOROID_WIDTHS, RETINA_WIDTHS


class BoundaryCosts(BlockUNet):
    """Views (batch, channel, depth, aline) to log-probabilities (batch, boundary, row, aline).

    Each A-line's boundary lies in one of the depths, or, in an extra last row, nowhere.
    """

    def __init__(self, channels: int, boundaries: int, widths: Sequence[int]) -> None:
        super().__init__(4 * channels, 4 * boundaries, widths)

    def forward(self, picture: Tensor) -> Tensor:
        logits = 4 * self.on_pixels(picture) - 5
        return functional.pad(logits, (0, 0, 0, 1)).log_softmax(dim=2)


class Segmenter(nn.Module):
    """`retina` finds the ILM and BM in a B-scan, and `choroid` the CSI in a flattened band.

    With `refines_bm`, `choroid` first gives BM again, which it sees more sharply.
    """

    def __init__(
        self,
        retina: Sequence[int] = RETINA_WIDTHS,
        choroid: Sequence[int] = CHOROID_WIDTHS,
        refines_bm: bool = False,
    ) -> None:
        super().__init__()
        self.retina = BoundaryCosts(2, 2, retina)
        self.choroid = BoundaryCosts(3, 1 + refines_bm, choroid)

    def forward(self, picture: Tensor) -> Tensor:
        return self.retina(picture)


class ChoroidSegmenter(Segmenter):
    """The same weights, for MONAI's exporters, which take only what `forward` uses."""

    def forward(self, picture: Tensor) -> Tensor:
        return self.choroid(picture)
