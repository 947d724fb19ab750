"""The restorer's losses, on its output (batch, level or error, depth, aline) in dB."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from octmonai.signal.display import BLACK_BELOW_NOISE_DB


def log_squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The logarithm of each image's squared error, so that every bit depth counts alike.

    Half of it is taken on 2 x 2 means, where less of the error is speckle that nobody can predict.
    """
    error = _visible_error(prediction, target)
    fine, coarse = (e.square().mean(dim=(1, 2, 3)) for e in (error, avg_pool2d(error, 2)))
    return ((fine + 0.2).log() + (coarse + 0.05).log()).mean() / 2


def gaussian_surprise(prediction: Tensor, target: Tensor) -> Tensor:
    """How unlikely the errors are under the predicted deviation. It trains that map alone."""
    error, deviation = _visible_error(prediction, target).detach(), prediction[:, 1:] + 0.02
    return (deviation.log() + (error / deviation).square() / 2).mean()


def _visible_error(prediction: Tensor, target: Tensor) -> Tensor:
    """Where the target is black, any level at or below black is right."""
    error = prediction[:, :1] - target
    return torch.where(target > -BLACK_BELOW_NOISE_DB, error, error.clamp(min=0))


def log_picture_error(prediction: Tensor, target: Tensor) -> Tensor:
    """For finished pictures in 0..1: each one's PSNR, but for its sign and a factor."""
    return ((prediction - target).square().mean(dim=(1, 2, 3)) + 1e-6).log().mean()


def boundary_surprise(log_probability: Tensor, rows: Tensor, blur: float = 0.8) -> Tensor:
    """Cross-entropy against `rows` (batch, boundary, 1, aline), which are NaN where absent."""
    depths = log_probability.shape[2] - 1
    present = (rows >= 0) & (rows <= depths - 1)
    distance = (torch.arange(depths, device=rows.device)[:, None] - rows.nan_to_num(0)) / blur
    target = (-distance.square().clamp(max=100) / 2).softmax(dim=2) * present
    return -(torch.cat([target, ~present], dim=2) * log_probability).sum(dim=2).mean()


PICTURE_LOSSES = ({"name": "log_squared_error", "loss": log_picture_error, "weight": 1.0},)
RESTORER_LOSSES = (
    {"name": "log_squared_error", "loss": log_squared_error, "weight": 1.0},
    {"name": "uncertainty", "loss": gaussian_surprise, "weight": 0.15},
)
