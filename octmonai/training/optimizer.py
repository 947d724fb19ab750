"""Muon (Jordan et al., 2024) for convolutions, with Adam for what it does not suit."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from octmonai.models.hardware import has_fast_bfloat16

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_SMALLEST_MATRIX = 16


class Muon(torch.optim.Optimizer):
    """Steps along each layer's orthogonalised momentum. `lr` is on Adam's scale.

    `torch.optim.Muon` takes only two-dimensional weights, and no biases.
    """

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.02) -> None:
        # `capturable` makes PyTorch load each step count onto its weight's device.
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay, "capturable": True})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            kept = 1 - group["lr"] * group["weight_decay"]
            for weight in group["params"]:
                state, gradient = self.state[weight], weight.grad
                if gradient is None:
                    continue
                if not state:
                    state["step"] = weight.new_zeros(())
                    state["mean"], state["square"] = (
                        torch.zeros_like(weight),
                        torch.zeros_like(weight),
                    )
                state["step"] += 1
                state["mean"].lerp_(gradient, 0.07)
                if weight.dim() > 1 and len(weight) >= _SMALLEST_MATRIX:
                    direction = _orthogonal(gradient.lerp(state["mean"], 0.93))
                    weight.mul_(kept)
                else:
                    state["square"].lerp_(gradient.square(), 0.01)
                    filled = 1 - (state["step"] * math.log(0.99)).exp()
                    spread = (state["square"] / filled).sqrt()
                    direction = state["mean"] / (spread + 1e-8)
                weight.sub_(direction.mul_(group["lr"]))


def _orthogonal(update: Tensor) -> Tensor:
    """`update` with all its singular values brought near one value, at which its RMS is 0.2."""
    last = update.movedim(1, -1)  # as a channels-last weight lies in memory
    x = last.flatten(1).to(torch.bfloat16 if has_fast_bfloat16(update.device) else torch.float32)
    x = x / (x.norm() + 1e-7)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return (0.2 * max(x.shape) ** 0.5 * x.to(update.dtype)).view(last.shape).movedim(-1, 1)


def gan_adam(network: nn.Module | None, lr: float) -> torch.optim.Optimizer | None:
    """Adam as both papers set it, for a network if there is one."""
    if network is None:
        return None
    return torch.optim.Adam(network.parameters(), lr, (0.5, 0.999), fused=True)
