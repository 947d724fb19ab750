"""The generator and discriminator of Isola et al., "Image-to-Image Translation" (2017)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from octmonai.models.convolutions import DownConv, UpConv


def _norm(channels: int) -> nn.Module:
    # Batch norm at the paper's batch size of 1: each image is normalised by itself, at inference
    # too, so that a result does not depend on the other images in its batch.
    return nn.GroupNorm(channels, channels)


def _initialise(module: nn.Module) -> None:
    if isinstance(module, nn.Conv2d | nn.ConvTranspose2d):
        nn.init.normal_(module.weight, 0, 0.02)
    elif isinstance(module, nn.GroupNorm):
        nn.init.normal_(module.weight, 1, 0.02)
    else:
        return
    if module.bias is not None:
        nn.init.zeros_(module.bias)


class UNetGenerator(nn.Module):
    """Maps pictures in 0..1 to such pictures, padding them to multiples of `2**levels`."""

    def __init__(self, width: int = 64, levels: int = 8, dropout: float = 0.5) -> None:
        super().__init__()
        widths = [width * min(2**level, 8) for level in range(levels)]
        self.down = nn.ModuleList([nn.Conv2d(1, width, 4, 2, 1)])
        self.up, self.stride = nn.ModuleList(), 2**levels
        for level in range(1, levels):
            outer, inner, innermost = widths[level - 1], widths[level], level == levels - 1
            self.down.append(
                nn.Sequential(
                    nn.LeakyReLU(0.2),
                    DownConv(outer, inner),
                    nn.Identity() if innermost else _norm(inner),
                )
            )
            self.up.append(
                nn.Sequential(
                    nn.ReLU(),
                    UpConv(inner if innermost else 2 * inner, outer),
                    _norm(outer),
                    nn.Dropout(dropout) if level >= 4 and not innermost else nn.Identity(),
                )
            )
        self.last = nn.Sequential(nn.ReLU(), nn.ConvTranspose2d(2 * width, 1, 4, 2, 1))
        self.apply(_initialise)

    def forward(self, picture: Tensor) -> Tensor:
        rows, columns, stride = picture.shape[2], picture.shape[3], self.stride
        skips = [2 * functional.pad(picture, (0, -columns % stride, 0, -rows % stride)) - 1]
        for down in self.down:
            skips.append(down(skips[-1]))
        features = skips.pop()
        for up in self.up[::-1]:
            features = torch.cat([skips.pop(), up.forward(features)], dim=1)
        return (self.last(features)[..., :rows, :columns].float().tanh() + 1) / 2


class PatchGAN(nn.Module):
    """Logits that each patch (70 x 70, with three levels) of its `pictures` belongs together:
    a condition and its true partner, or one real picture."""

    def __init__(self, width: int = 64, levels: int = 3, pictures: int = 2) -> None:
        super().__init__()
        widths = [width * min(2**level, 8) for level in range(levels + 1)]
        layers: list[nn.Module] = [nn.Conv2d(pictures, width, 4, 2, 1), nn.LeakyReLU(0.2)]
        for level in range(1, levels + 1):
            stride = 2 if level < levels else 1
            convolution = nn.Conv2d(widths[level - 1], widths[level], 4, stride, 1, bias=False)
            layers += [convolution, _norm(widths[level]), nn.LeakyReLU(0.2)]
        self.layers = nn.Sequential(*layers, nn.Conv2d(widths[-1], 1, 4, 1, 1))
        self.apply(_initialise)

    def forward(self, *pictures: Tensor) -> Tensor:
        return self.layers(2 * torch.cat(pictures, dim=1) - 1).float()
