"""The small networks that restore at the image's own size."""

from collections.abc import Sequence

import torch
from torch import Tensor

from octmonai.models.unet import BlockUNet, to_pixels
from octmonai.restoration.compiled import WIDTHS
from octmonai.signal.evidence import CHANNELS, EXCESS, NEPERS_PER_DB


class Restorer(BlockUNet):
    """Evidence (batch, channel, depth / 2, aline / 2) to (batch, 2, depth, aline).

    The first output is the image in dB above the noise floor, and the second its expected error.

    A U-Net at half resolution and below says, for each pixel, how much of the measured power to
    keep and how much unseen power to add. That is the form of the best estimate under Gaussian
    speckle and noise, so the network need not carry speckle through its layers.
    """

    def __init__(self, widths: Sequence[int] = WIDTHS) -> None:
        super().__init__(len(CHANNELS), 3 * 4, widths)
        self.excess, self.nepers_per_db = EXCESS, NEPERS_PER_DB  # TorchScript sees no globals

    def forward(self, evidence: Tensor) -> Tensor:
        keep, add, error = self.body(evidence).chunk(3, dim=1)
        excess = 4 * evidence[:, self.excess : self.excess + 1, :1, :1]
        measured = (2 * evidence[:, :4].contiguous()).exp_().sub_(1).clamp_(min=0)
        share = torch.add(excess - 2, keep, alpha=3).clamp(-30, 30).exp_()
        level = (3 * add).clamp(-12, 30).exp_().addcmul(measured, share).log() / self.nepers_per_db
        return to_pixels(torch.cat([level, 3 * error.clamp(-6, 3).exp_()], 1))


class ImageRestorer(BlockUNet):
    """Pictures (batch, 1, depth, aline) in 0..1 to restored ones, as a correction to each pixel."""

    def __init__(self, widths: Sequence[int] = WIDTHS) -> None:
        super().__init__(4, 4, widths)

    def forward(self, picture: Tensor) -> Tensor:
        return picture + self.on_pixels(4 * picture - 2) / 4
