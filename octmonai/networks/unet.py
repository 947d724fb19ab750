"""The small U-Net that the restorers and the segmenter are built on."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=(size - 1) // 2)


class BlockUNet(nn.Module):
    """Works on blocks of 2 x 2 pixels. It takes any size, and starts at 0."""

    # How the coarsest levels are enlarged. "nearest" would show their cells as faint steps.
    coarse_mode = "bilinear"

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
            mode = self.coarse_mode if len(skips) > 1 else "nearest"
            wide = functional.interpolate(narrow(x), scale_factor=2.0, mode=mode)
            x = decode(skip + wide[..., : skip.shape[2], : skip.shape[3]]).relu_()
        return self.head(x)

    def on_pixels(self, image: Tensor) -> Tensor:
        """`body` for input and output at full resolution, with a quarter of the channels."""
        rows, columns = image.shape[2:]
        even = functional.pad(image, (0, columns % 2, 0, rows % 2), mode="replicate")
        blocks = self.body(functional.pixel_unshuffle(even, 2)).float().contiguous()
        return functional.pixel_shuffle(blocks, 2)[..., :rows, :columns]
