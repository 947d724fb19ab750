"""Keeping the workers' networks the same, for data-parallel training.

`DistributedDataParallel` wants one forward pass for each backward one, which no GAN's step gives.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from octmonai import workers


def copy_first_workers(networks: Iterable[nn.Module]) -> None:
    for network in networks if workers.count() > 1 else ():
        for value in network.state_dict().values():
            own = value.contiguous()
            workers.group().broadcast(own, 0)
            value.copy_(own)


def average_gradients(parameters: Iterable[Tensor]) -> None:
    if workers.count() > 1:
        gradients = [each.grad for each in parameters if each.grad is not None]
        flat = torch.cat([gradient.reshape(-1) for gradient in gradients]) / workers.count()
        workers.group().all_reduce(flat)
        for gradient, mean in zip(
            gradients, flat.split([g.numel() for g in gradients]), strict=True
        ):
            gradient.copy_(mean.view(gradient.shape))


def largest(value: float) -> float:
    """Of all the workers' values, so that all decide alike."""
    if workers.count() == 1:
        return value
    own = torch.tensor(float(value), dtype=torch.float64)
    workers.group().all_reduce(own, workers.group().ReduceOp.MAX)
    return own.item()
