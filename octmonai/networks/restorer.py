"""The small networks that restore at the image's own size."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from octmonai.signal.evidence import CHANNELS, EXCESS, NEPERS_PER_DB

WIDTHS = (32, 48, 64, 96, 96)


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=(size - 1) // 2)


class _UNet(nn.Module):
    """The body of both restorers, on blocks of 2 x 2 pixels. It takes any size, and starts at 0."""

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.stem = _convolution(inputs, widths[0])
        self.down = nn.ModuleList(_convolution(a, b, 3, 2) for a, b in pairwise(widths))
        self.encode = nn.ModuleList(_convolution(width, width) for width in widths[1:])
        self.narrow = nn.ModuleList(_convolution(b, a, 1) for a, b in pairwise(widths))
        self.decode = nn.ModuleList(_convolution(width, width) for width in widths[:-1])
        self.head = _convolution(widths[0], outputs, 1)
        for layer in (self.stem, *self.down, *self.decode):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)  # type: ignore[arg-type]
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def body(self, blocks: Tensor) -> Tensor:
        x = self.stem(blocks.to(self.stem.weight.dtype, memory_format=torch.channels_last)).relu_()
        skips = []
        for down, encode in zip(self.down, self.encode, strict=True):
            skips.append(x)
            x = down(x).relu_()
            x = encode(x).add_(x).relu_()
        for narrow, decode in zip(reversed(self.narrow), reversed(self.decode), strict=True):
            skip = skips.pop()
            wide = functional.interpolate(narrow(x), scale_factor=2.0, mode="nearest")
            x = decode(skip + wide[..., : skip.shape[2], : skip.shape[3]]).relu_()
        return self.head(x)


class Restorer(_UNet):
    """Evidence (batch, channel, depth / 2, aline / 2) to (batch, 2, depth, aline).

    The first output is the image in dB above the noise floor, and the second its expected error.

    A U-Net at half resolution and below says, for each pixel, how much of the measured power to
    keep and how much unseen power to add. That is the form of the best estimate under Gaussian
    speckle and noise, so the network need not carry speckle through its layers.
    """

    def __init__(self, widths: Sequence[int] = WIDTHS) -> None:
        super().__init__(len(CHANNELS), 3 * 4, widths)

    def forward(self, evidence: Tensor) -> Tensor:
        keep, add, error = self.body(evidence).float().contiguous().chunk(3, dim=1)
        excess = 4 * evidence[:, EXCESS : EXCESS + 1, :1, :1]
        measured = (2 * evidence[:, :4].contiguous()).exp() - 1
        kept = measured.clamp(min=0) * (excess + 3 * keep - 2).clamp(-30, 30).exp()
        level = (kept + (3 * add).clamp(-12, 30).exp()).log() / NEPERS_PER_DB
        return functional.pixel_shuffle(torch.cat([level, 3 * error.clamp(-6, 3).exp()], 1), 2)


class ImageRestorer(_UNet):
    """Pictures (batch, 1, depth, aline) in 0..1 to restored ones, as a correction to each pixel."""

    def __init__(self, widths: Sequence[int] = WIDTHS) -> None:
        super().__init__(4, 4, widths)

    def forward(self, picture: Tensor) -> Tensor:
        rows, columns = picture.shape[2:]
        even = functional.pad(picture, (0, columns % 2, 0, rows % 2), mode="replicate")
        correction = self.body(4 * functional.pixel_unshuffle(even, 2) - 2).float() / 4
        return picture + functional.pixel_shuffle(correction, 2)[..., :rows, :columns]
