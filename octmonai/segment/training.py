"""The segmenter's loss."""

from typing import Any

import torch
from torch import Tensor

from octmonai.segment.transforms import RETINA_ROWS


def boundary_cross_entropy(log_probability: Tensor, rows: Tensor, blur: float = 0.8) -> Tensor:
    """Cross-entropy against `rows` (batch, boundary, 1, aline), which are NaN where absent."""
    depths = log_probability.shape[2] - 1
    present = (rows >= 0) & (rows <= depths - 1)
    distance = (torch.arange(depths, device=rows.device)[:, None] - rows.nan_to_num(0)) / blur
    target = (-distance.square().clamp(max=100) / 2).softmax(dim=2) * present
    return -(torch.cat([target, ~present], dim=2) * log_probability).sum(dim=2).mean()


def two_stages(image: Tensor, network: Any) -> tuple[Tensor, Tensor]:
    """The inferer for `RandViewsd`'s examples."""
    return network.retina(image[:, :2, :RETINA_ROWS]), network.choroid(image[:, :, RETINA_ROWS:])


def two_stage_loss(prediction: tuple[Tensor, Tensor], rows: Tensor) -> Tensor:
    retina, band = prediction
    loss = boundary_cross_entropy(retina, rows[:, :2])
    if band.shape[1] > 1:
        loss = loss + boundary_cross_entropy(band[:, :1], rows[:, 2:3], blur=0.6) / 2
    return loss + boundary_cross_entropy(band[:, -1:], rows[:, 3:], blur=1.2)
