"""A variational autoencoder that is trained to decode the full-depth picture."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class PictureVAE(nn.Module):
    """Maps pictures of `size` in 0..1 to such pictures, through `latent` numbers.

    In training it also returns the latent code's mean and log-variance, and decodes a sample.
    """

    def __init__(
        self,
        size: Sequence[int] = (256, 256),
        widths: Sequence[int] = (16, 32, 64, 64, 64),
        latent: int = 256,
    ) -> None:
        # MONAI's layers. As a base class it would be imported with every other network too.
        from monai.networks.nets import VarAutoEncoder

        super().__init__()
        strides, norm = [2] * len(widths), ("group", {"num_groups": 1})
        made = VarAutoEncoder(2, (1, *size), 1, latent, widths, strides, norm=norm)
        self.encode, self.decode = made.encode, made.decode
        self.mu, self.logvar, self.decodeL = made.mu, made.logvar, made.decodeL

    def forward(self, picture: Tensor) -> Tensor:
        features = self.encode(2 * picture - 1)
        mean, log_variance = self.mu(features.flatten(1)), self.logvar(features.flatten(1))
        code = mean + torch.randn_like(mean) * (log_variance / 2).exp() if self.training else mean
        decoded = self.decode(self.decodeL(code).relu().view_as(features)).float().sigmoid()
        if not torch.jit.is_scripting() and self.training:
            return decoded, mean.float(), log_variance.float()  # type: ignore[return-value]
        return decoded
