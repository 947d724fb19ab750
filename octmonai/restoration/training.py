"""What training a restorer needs: its starting weights, its profile and its card."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from monai.utils import ensure_tuple
from torch import nn

from octmonai.data.splits import Split
from octmonai.errors import InputError
from octmonai.io.recordings.images import Pairs
from octmonai.io.recordings.recording import Recording
from octmonai.models.card import ModelCard
from octmonai.models.model import Source
from octmonai.restoration.compiled import WIDTHS
from octmonai.restoration.model import RestorerModel, worth_restoring
from octmonai.scanner.profile import Scanner
from octmonai.training.checkpoints import LAST, scanner_of_run
from octmonai.training.description import describe_data
from octmonai.training.state import read_facts

# Keys that a release chooses or estimates if the profile leaves them out.
_CHOSEN = ("background", "display_db", "noise_db")


def training_profile(
    recording: Recording, indices: Sequence[int], output_dir: str | PathLike[str], noise: bool
) -> Scanner:
    """The recording's profile, with its levels. What the user left out stays as the run in
    `output_dir` began with it, so that the run resumes after an upgrade."""
    profile, last = recording.scanner_with_levels(indices, noise), Path(output_dir) / LAST
    if not (last.exists() and (earlier := scanner_of_run(read_facts(last)["identity"]))):
        return profile
    left_out = set(_CHOSEN) - recording.scanner.given().keys()
    return profile.replace(**{key: getattr(earlier, key) for key in left_out})


def starting_weights(network: nn.Module, model: Source, device: torch.device | str) -> nn.Module:
    """`network` with the weights of `model`, or with the shipped ones if they fit it."""
    start = RestorerModel.load(model, "cpu")
    weights = {name: torch.from_numpy(weight) for name, weight in start.weights.items()}
    shapes = [{name: w.shape for name, w in own.items()} for own in (weights, network.state_dict())]
    if shapes[0] == shapes[1]:
        network.load_state_dict(weights)
    elif model:
        raise InputError(f"{model} does not fit network_def. Leave out one of them.")
    return network.to(device)


def widths_of(model: Source) -> list[int]:
    return RestorerModel.load(model, "cpu").card.arguments.get("widths", list(WIDTHS))


def describe_model(
    method: str,
    network: dict[str, Any],
    bits: int | Sequence[int] | None,
    scanner: Scanner,
    recording: Recording,
    split: Split,
    picture_size: tuple[int, int] | None = None,
) -> ModelCard:
    if bits is None and recording.averages_reference:
        bits = scanner.bits
    if picture_size and bits is None:
        raise InputError(f"{method} learns the bit depths that you name. Give one, as in --bits 4.")
    if bits is None:
        bits = [
            depth for depth in range(2, scanner.bits) if worth_restoring(scanner.at_bits(depth))
        ]
    depths = sorted(set(ensure_tuple(bits))) or [2]
    recording.check_reference_for(depths[-1])
    return ModelCard(
        method=method,
        **network,
        picture_size=picture_size,
        bits=depths,
        scanner=scanner,
        data=describe_data(recording, split),
    )


def describe_image_model(
    method: str,
    network: dict[str, Any],
    pairs: Pairs,
    split: Split,
    picture_size: tuple[int, int] | None = None,
) -> ModelCard:
    return ModelCard(
        method=method,
        **network,
        picture_size=picture_size,
        images=pairs.shared_levels(split.train),
        data=describe_data(pairs, split),
    )
