"""Keeping the workers' networks the same, for data-parallel training.

`DistributedDataParallel` wants one forward pass for each backward one, which no GAN's step gives.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from octmonai import workers


def broadcast_weights(networks: Iterable[nn.Module]) -> None:
    for network in networks if workers.count() > 1 else ():
        for value in network.state_dict().values():
            own = value.contiguous()
            workers.group().broadcast(own, 0, _group_for(own.device))
            value.copy_(own)


def average_gradients(parameters: Iterable[Tensor]) -> None:
    if workers.count() > 1:
        gradients = [each.grad for each in parameters if each.grad is not None]
        flat = torch.cat([gradient.reshape(-1) for gradient in gradients]) / workers.count()
        workers.group().all_reduce(flat, group=_group_for(flat.device))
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


@cache
def _group_for(device: torch.device) -> Any:
    """NCCL if each worker has a GPU to itself, as NCCL demands. Else None, the default group."""
    usable = device.type == "cuda" and workers.group().is_nccl_available()
    gpus = workers.gathered(str(torch.cuda.get_device_properties(device).uuid) if usable else None)
    if None in gpus or len(set(gpus)) < len(gpus):
        return None
    return workers.group().new_group(backend="nccl", timeout=workers.PATIENCE)
