"""The robust background on a device. `octmonai.signal.robust` explains it, and sets its rules."""

import torch
from torch import Tensor

from octmonai._kernels.lanes import LANES
from octmonai.signal.kernels import STRETCHES
from octmonai.signal.robust import AGREEING, CLUSTER, DISTANCE_COST, VISIBLE_DRIFT


def correct(
    field: Tensor,
    shape: Tensor,
    fringes: Tensor,
    spectrum: Tensor,
    valid: Tensor,
    window: Tensor,
    with_offsets: bool,
) -> Tensor:
    """`field` and `shape` are the transforms of `fringes` and of the `spectrum` taken from them.

    All have the axes (bscan, aline or 1, depth or sample or 1).
    """
    weights, count = window * spectrum, valid.sum(1, keepdim=True)
    norm = (weights * spectrum).sum(2, keepdim=True) + 1e-12
    drift = (fringes * weights).sum(2, keepdim=True) / norm * valid
    stretch = ((STRETCHES * valid.cumsum(1) - 1) // count).clamp(min=0)

    def stretch_sums(values: Tensor) -> Tensor:
        sums = values.new_zeros(len(values), STRETCHES, values.shape[2])
        return sums.scatter_add_(1, stretch.expand_as(values), values * valid)

    sizes = stretch_sums(torch.ones_like(drift)).clamp(min=1)
    means = torch.complex(stretch_sums(field.real), stretch_sums(field.imag)) / sizes
    scales = stretch_sums(drift) / sizes
    others = (means - scales * shape).var(1, correction=0, keepdim=True) * count / STRETCHES
    drifting = drift.square().sum(1, keepdim=True) / count * shape.abs().square()
    shape = shape * (drifting > VISIBLE_DRIFT * others)
    removed = drift * shape
    if with_offsets:
        means = means - scales * shape
        offset = torch.complex(_cluster_centre(means.real), _cluster_centre(means.imag))
        agreeing = ((means - offset).abs() < offset.abs() / 2).sum(1, keepdim=True)
        removed = removed + offset * (agreeing >= AGREEING)
    return field - removed * (count >= LANES)


def _cluster_centre(values: Tensor) -> Tensor:
    runs = values.sort(1).values.unfold(1, CLUSTER, 1)
    centres = runs[..., CLUSTER // 2 - 1 : CLUSTER // 2 + 1].mean(-1)
    costs = runs[..., -1] - runs[..., 0] + DISTANCE_COST * centres.abs()
    return centres.gather(1, costs.argmin(1, keepdim=True))
