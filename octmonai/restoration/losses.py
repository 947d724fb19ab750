"""The losses. The restorer's take its output (batch, level or error, depth, aline) in dB."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, l1_loss

from octmonai.signal.display import BLACK_BELOW_NOISE_DB


def log_squared_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The logarithm of each image's squared error, so that every bit depth counts alike.

    Half of it is taken on 2 x 2 means, where less of the error is speckle that nobody can predict.
    """
    error = _visible_error(prediction, target)
    fine, coarse = (e.square().mean(dim=(1, 2, 3)) for e in (error, avg_pool2d(error, 2)))
    return ((fine + 0.2).log() + (coarse + 0.05).log()).mean() / 2


def gaussian_nll(prediction: Tensor, target: Tensor) -> Tensor:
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


def decoded_error(prediction: tuple[Tensor, ...], target: Tensor) -> Tensor:
    """The L1 distance of a variational autoencoder's picture."""
    return l1_loss(prediction[0], target)


def latent_divergence(prediction: tuple[Tensor, ...], target: Tensor) -> Tensor:
    """Its code's Kullback-Leibler divergence from a standard normal, in nats per pixel."""
    _, mean, log_variance = prediction
    return (mean.square() + log_variance.exp() - log_variance - 1).sum() / (2 * target.numel())
