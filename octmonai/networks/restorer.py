"""The small network that restores every bit depth at the image's own size."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from octmonai.signal.evidence import CHANNELS, EXCESS, NEPERS_PER_DB


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=(size - 1) // 2)


class Restorer(nn.Module):
    """Evidence (batch, channel, depth / 2, aline / 2) to (batch, 2, depth, aline).

    The first output is the image in dB above the noise floor, and the second its expected error.

    A U-Net at half resolution and below says, for each pixel, how much of the measured power to
    keep and how much unseen power to add. That is the form of the best estimate under Gaussian
    speckle and noise, so the network need not carry speckle through its layers.
    """

    def __init__(self, widths: Sequence[int] = (32, 48, 64, 96, 96), stem: int = 3) -> None:
        super().__init__()
        self.stem = _convolution(len(CHANNELS), widths[0], stem)
        self.down = nn.ModuleList(_convolution(a, b, 3, 2) for a, b in pairwise(widths))
        self.encode = nn.ModuleList(_convolution(width, width) for width in widths[1:])
        self.narrow = nn.ModuleList(_convolution(b, a, 1) for a, b in pairwise(widths))
        self.decode = nn.ModuleList(_convolution(width, width) for width in widths[:-1])
        self.head = _convolution(widths[0], 3 * 4, 1)
        for layer in (self.stem, *self.down, *self.decode):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)  # type: ignore[arg-type]
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, evidence: Tensor) -> Tensor:
        return self.combine(evidence, self.judge(evidence))

    def judge(self, evidence: Tensor) -> Tensor:
        """Three maps for each pixel of a block: power kept, power added, and error."""
        x = self.stem(
            evidence.to(self.stem.weight.dtype, memory_format=torch.channels_last)
        ).relu_()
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

    def combine(self, evidence: Tensor, maps: Tensor) -> Tensor:
        keep, add, error = maps.float().contiguous().chunk(3, dim=1)
        excess = 4 * evidence[:, EXCESS : EXCESS + 1, :1, :1]
        measured = (2 * evidence[:, :4].contiguous()).exp() - 1
        kept = measured.clamp(min=0) * (excess + 3 * keep - 2).clamp(-30, 30).exp()
        level = (kept + (3 * add).clamp(-12, 30).exp()).log() / NEPERS_PER_DB
        return functional.pixel_shuffle(torch.cat([level, 3 * error.clamp(-6, 3).exp()], 1), 2)
