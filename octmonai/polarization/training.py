"""What training a synthesizer needs: its card, its losses and its score."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor
from torch.nn.functional import avg_pool2d, l1_loss

from octmonai.errors import InputError
from octmonai.io.recordings.scans import Split
from octmonai.metrics import C1, C2, masked_ssim
from octmonai.models.card import ModelCard
from octmonai.polarization.cohorts import PolarizationSet
from octmonai.training.description import describe_data


def describe_synthesizer(
    method: str,
    network: dict[str, Any],
    contrasts: Sequence[str],
    data: PolarizationSet,
    split: Split,
    picture_size: tuple[int, int] | None = None,
) -> ModelCard:
    own: dict[str, Any] = {"optics": data.optics, "simulated": data.simulated}
    own["ranges"] = {c: [*data.ranges[c], data.partners[c][0].dtype.name] for c in contrasts}
    own["validated_on"] = " ".join(map(data.mark, split.validation))
    if data.levels is data.stated:  # so that the user need not state it again for such files
        own["stated_for"] = data[0].dtype.name
    return ModelCard(
        method=method,
        **network,
        picture_size=picture_size,
        contrasts=list(contrasts),  # type: ignore[arg-type]
        intensity=data.levels,
        data=describe_data(data, split) | own,
    )


def chosen_contrasts(data: PolarizationSet, contrast: str | None, single: bool) -> list[str]:
    """`contrast`, or all that the data has. `single` is for a network that has one output."""
    chosen = [contrast] if contrast else data.contrasts
    if not set(chosen) <= set(data.contrasts) or (single and len(chosen) > 1):
        cause = f"{data} has no {contrast}" if contrast else "that method learns one contrast"
        raise InputError(f"{cause}. Give --contrast {' or '.join(data.contrasts)}.")
    return chosen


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


def coarse_error(prediction: Tensor, target: Tensor) -> Tensor:
    """The squared error of the means of 8 x 8 pixels of tissue, in which speckle counts little."""
    truth, mask = target[:, :-1], target[:, -1:]
    error, share = (
        avg_pool2d((prediction[:, : truth.shape[1]] - truth) * mask, 8),
        avg_pool2d(mask, 8),
    )
    return (error.square().mean(dim=1, keepdim=True) / (share + 0.05)).sum() / (share.sum() + 1)


def contrast_nll(prediction: Tensor, target: Tensor) -> Tensor:
    """`gaussian_nll` for the synthesizer, whose deviations follow its contrasts."""
    if prediction.shape[1] < 2 * (target.shape[1] - 1):  # a network that gives no deviations
        return prediction.new_zeros(())
    value, deviation = prediction.chunk(2, dim=1)
    deviation = deviation.clamp(min=1e-3)
    error = (value.detach() - target[:, :-1]) / deviation
    return _in_mask(deviation.log() + error.square() / 2, target[:, -1:])


def contrast_ssim(prediction: np.ndarray, label: np.ndarray) -> float | None:
    """The contrasts' mean SSIM inside the mask, which is the label's last channel."""
    mask, pairs = label[-1] > 0, zip(prediction.clip(0, 1), label[:-1], strict=False)
    return float(np.mean([masked_ssim(a, b, mask) for a, b in pairs])) if mask.any() else None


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
