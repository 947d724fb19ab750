"""A variational autoencoder that is trained to decode the full-depth picture."""

from collections.abc import Sequence

import torch
from monai.networks.nets import VarAutoEncoder
from torch import Tensor


class PictureVAE(VarAutoEncoder):
    """Maps pictures of `size` in 0..1 to such pictures, through `latent` numbers.

    In training it also returns the latent code's mean and log-variance, and decodes a sample.
    """

    def __init__(
        self,
        size: Sequence[int] = (256, 256),
        widths: Sequence[int] = (16, 32, 64, 64, 64),
        latent: int = 256,
    ) -> None:
        strides = [2] * len(widths)
        super().__init__(
            2, (1, *size), 1, latent, widths, strides,
            norm=("group", {"num_groups": 1}), use_mean_at_inference=True,
        )  # fmt: skip
        self.fixed_shape = (1, *size)

    def forward(self, picture: Tensor) -> Tensor:  # type: ignore[override]
        mean, log_variance = self.encode_forward(2 * picture - 1)
        decoded = (
            self.decode_forward(self.reparameterize(mean, log_variance), False).float().sigmoid()
        )
        if not torch.jit.is_scripting() and self.training:
            return decoded, mean.float(), log_variance.float()  # type: ignore[return-value]
        return decoded
