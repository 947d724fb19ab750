"""The segmenter's loss."""

import torch
from torch import Tensor


def boundary_cross_entropy(log_probability: Tensor, rows: Tensor, blur: float = 0.8) -> Tensor:
    """Cross-entropy against `rows` (batch, boundary, 1, aline), which are NaN where absent."""
    depths = log_probability.shape[2] - 1
    present = (rows >= 0) & (rows <= depths - 1)
    distance = (torch.arange(depths, device=rows.device)[:, None] - rows.nan_to_num(0)) / blur
    target = (-distance.square().clamp(max=100) / 2).softmax(dim=2) * present
    return -(torch.cat([target, ~present], dim=2) * log_probability).sum(dim=2).mean()
