"""The 4 x 4, stride 2 convolutions of pix2pix, quick on a CPU even where the picture is tiny.

The inner layers hold most of the weights and almost no pixels. There oneDNN spends its time
reordering weights, and a matrix product over the same weights, which needs no reordering, wins.
"""

from torch import Tensor, nn
from torch.nn import functional


def _few(pixels: int) -> bool:
    return pixels <= 256


class DownConv(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 4, 2, 1, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = x.shape[2] // 2, x.shape[3] // 2
        if not (self.training and x.is_cpu and _few(rows * columns)):
            return self._conv_forward(x, self.weight, None)
        patches = functional.unfold(x.float(), 4, 1, 1, 2).mT
        return functional.linear(patches, self.weight.flatten(1)).mT.unflatten(2, (rows, columns))


class UpConv(nn.ConvTranspose2d):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 4, 2, 1, bias=False)

    def forward(self, x: Tensor, output_size: list[int] | None = None) -> Tensor:
        rows, columns = x.shape[2:]
        if not (self.training and x.is_cpu and _few(rows * columns)):
            return functional.conv_transpose2d(x, self.weight, None, 2, 1)
        patches = x.flatten(2).mT.contiguous() @ self.weight.flatten(1)
        return functional.fold(patches.mT.float(), (2 * rows, 2 * columns), 4, 1, 1, 2)
