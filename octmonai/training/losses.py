"""The losses. The restorer's take its output (batch, level or error, depth, aline) in dB."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, l1_loss

from octmonai.metrics import C1, C2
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


def masked_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The L1 distance of each contrast, inside the mask that is the target's last channel."""
    truth = target[:, :-1]
    return _in_mask((prediction[:, : truth.shape[1]] - truth).abs(), target[:, -1:])


def unmasked_error(prediction: Tensor, target: Tensor) -> Tensor:
    return l1_loss(prediction, target[:, :-1])


def masked_dissimilarity(prediction: Tensor, target: Tensor) -> Tensor:
    """1 less the masked SSIM, in the windows that it is scored in."""
    truth = target[:, :-1]
    a, b = prediction[:, : truth.shape[1]], truth
    mean_a, mean_b, power, product = map(_window_mean, (a, b, a * a + b * b, a * b))
    squares, both = mean_a.square() + mean_b.square(), mean_a * mean_b
    similarity = (
        (2 * both + C1) / (squares + C1) * (2 * (product - both) + C2) / (power - squares + C2)
    )
    return 1 - _in_mask(similarity, target[:, -1:, 3:-3, 3:-3])


def contrast_surprise(prediction: Tensor, target: Tensor) -> Tensor:
    """`gaussian_surprise` for the synthesizer, whose deviations follow its contrasts."""
    value, deviation = prediction.chunk(2, dim=1)
    error = (value.detach() - target[:, :-1]) / deviation
    return _in_mask(deviation.log() + error.square() / 2, target[:, -1:])


def _window_mean(x: Tensor) -> Tensor:
    # Sums of shifted copies: on a CPU, far quicker than pooling or a grouped convolution.
    for axis in (2, 3):
        size = x.shape[axis]
        pairs = x.narrow(axis, 0, size - 1) + x.narrow(axis, 1, size - 1)
        first, second, third = (pairs.narrow(axis, at, size - 6) for at in (0, 2, 4))
        x = first + second + third + x.narrow(axis, 6, size - 6)
    return x / 49


def _in_mask(values: Tensor, mask: Tensor) -> Tensor:
    return (values.mean(dim=1, keepdim=True) * mask).sum() / (mask.sum() + 1)


def decoded_error(prediction: tuple[Tensor, ...], target: Tensor) -> Tensor:
    """The L1 distance of a variational autoencoder's picture."""
    return l1_loss(prediction[0], target)


def latent_divergence(prediction: tuple[Tensor, ...], target: Tensor) -> Tensor:
    """Its code's Kullback-Leibler divergence from a standard normal, in nats per pixel."""
    _, mean, log_variance = prediction
    return (mean.square() + log_variance.exp() - log_variance - 1).sum() / (2 * target.numel())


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
