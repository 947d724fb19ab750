"""The weights that a run starts from, and what its card says of its data."""

from typing import Any

import torch
from torch import nn

from octmonai.errors import InputError
from octmonai.io.recordings.scans import Scans, Split
from octmonai.models.model import Model


def describe_data(scans: Scans, split: Split) -> dict[str, Any]:
    if not (split.train and split.validation):
        raise InputError(f"{scans} needs a train and a validation part. Give it both.")
    # No file names: they can identify a patient, and models get passed around.
    return {
        "fingerprint": scans.fingerprint(),
        "bscans": len(scans),
        "split": split.by,
        "trained_on": " ".join(map(scans.mark, split.train)),  # so that these are never scored
    }


def starting_weights(
    network: nn.Module, start: Model, named: Any, device: torch.device | str
) -> nn.Module:
    """`network` with the weights of `start`, which must fit it if the user has `named` that
    model."""
    weights = {name: torch.from_numpy(weight) for name, weight in start.weights.items()}
    shapes = [{name: w.shape for name, w in own.items()} for own in (weights, network.state_dict())]
    if shapes[0] == shapes[1]:
        network.load_state_dict(weights)
    elif named:
        raise InputError(f"{start.folder} does not fit network_def. Leave out one of them.")
    return network.to(device)
