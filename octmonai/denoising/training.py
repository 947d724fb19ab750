"""What training a denoiser needs."""

from torch import Tensor


def log_mean_squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    """Of each image, so that clean ones count as much as noisy ones."""
    return ((prediction - target).square().mean(dim=(1, 2, 3)) + 0.01).log().mean()
