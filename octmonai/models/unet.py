"""The small U-Net that the restorers and the segmenter are built on."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


class ConvReLU(nn.Conv2d):
    """A 3 x 3 convolution and a ReLU, optionally with the input added before the ReLU."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, residual: bool = False) -> None:
        super().__init__(inputs, outputs, 3, stride, padding=1)
        self.residual = residual

    def forward(self, x: Tensor) -> Tensor:
        y = self._conv_forward(x, self.weight, self.bias)
        return (y.add_(x) if self.residual else y).relu_()


def to_blocks(image: Tensor) -> Tensor:
    """Each 2 x 2 block of pixels as four channels. An odd side's last pixels are repeated."""
    rows, columns = image.shape[2:]
    even = functional.pad(image, (0, columns % 2, 0, rows % 2), mode="replicate")
    return functional.pixel_unshuffle(even, 2)


@torch.jit.unused
def _recording_a_graph() -> bool:
    return torch.compiler.is_exporting() or torch.jit.is_tracing()


def to_pixels(blocks: Tensor) -> Tensor:
    """`pixel_shuffle` by 2, in a third of its time."""
    if torch.jit.is_scripting() or _recording_a_graph():
        return functional.pixel_shuffle(blocks, 2)
    batch, channels, rows, columns = blocks.shape
    pixels = blocks.new_empty(batch, channels // 4, 2 * rows, 2 * columns)
    for place in range(4):
        pixels[..., place // 2 :: 2, place % 2 :: 2] = blocks[:, place::4]
    return pixels


class BlockUNet(nn.Module):
    """Works on blocks of 2 x 2 pixels. It takes any size, and starts at 0."""

    __jit_unused_properties__ = ["memory_format"]  # noqa: RUF012

    @property
    def memory_format(self) -> torch.memory_format:
        return torch.channels_last

    def __init__(self, inputs: int, outputs: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.stem = ConvReLU(inputs, widths[0])
        self.down = nn.ModuleList(ConvReLU(a, b, stride=2) for a, b in pairwise(widths))
        self.encode = nn.ModuleList(ConvReLU(width, width, residual=True) for width in widths[1:])
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(widths))
        self.decode = nn.ModuleList(ConvReLU(width, width) for width in widths[:-1])
        self.head = nn.Conv2d(widths[0], outputs, 1)
        for layer in (self.stem, *self.down, *self.decode):
            if not layer.weight.is_meta:  # where it would import half a second of torch
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)  # type: ignore[arg-type]
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def body(self, blocks: Tensor) -> Tensor:
        x = self.stem(blocks.contiguous(memory_format=torch.channels_last))
        skips: list[Tensor] = []
        for down, encode in zip(self.down, self.encode):  # noqa: B905 (TorchScript has no `strict`)
            skips.append(x)
            x = encode(down(x))
        for narrow, decode in zip(self.narrow[::-1], self.decode[::-1]):  # noqa: B905
            skip = skips.pop()
            # "nearest" would show the coarsest levels' cells as faint steps.
            mode = "bilinear" if len(skips) > 1 else "nearest"
            wide = functional.interpolate(narrow.forward(x), scale_factor=2.0, mode=mode)
            x = decode.forward(skip + wide[..., : skip.shape[2], : skip.shape[3]])
        return self.head(x).to(torch.float32, memory_format=torch.contiguous_format, copy=True)

    def on_pixels(self, image: Tensor) -> Tensor:
        """`body` for input and output at full resolution, with a quarter of the channels."""
        return to_pixels(self.body(to_blocks(image)))[..., : image.shape[2], : image.shape[3]]
