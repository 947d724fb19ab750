"""The network that a run starts from, and the card of the model that it will make."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import torch
from monai.utils import ensure_tuple

from octmonai.data.splits import Split
from octmonai.errors import InputError
from octmonai.inference.model import ModelCard, load_model
from octmonai.inference.restoration import worth_restoring
from octmonai.locations import bundle_path
from octmonai.networks import build_network
from octmonai.recordings import Pairs, Recording
from octmonai.recordings.cases import LabelledImages, scale_of
from octmonai.recordings.polarization import PolarizationSet
from octmonai.recordings.scans import Scans
from octmonai.scanner import Scanner


def starting_point(model: str | PathLike[str] | None) -> dict[str, Any]:
    """The name, arguments and weights of a restorer: the shipped one by default."""
    start = load_model(model or bundle_path(), "cpu", quick=False)
    if start.card.network != "restorer":
        raise InputError(
            f"{model} is no restorer of fringes. Start from one, or leave out --model."
        )
    card = start.card
    return {
        "name": card.network,
        "arguments": card.arguments,
        "weights": start.network.state_dict(),
    }


def network_to_train(network: dict[str, Any], device: torch.device | str) -> torch.nn.Module:
    module = build_network(network["name"], network["arguments"])
    if "weights" in network:
        module.load_state_dict(network["weights"])
    return module.to(device)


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
        network=network["name"],
        arguments=network["arguments"],
        picture_size=picture_size,
        bits=depths,
        scanner=scanner,
        data=_data(recording, split),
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
        network=network["name"],
        arguments=network["arguments"],
        picture_size=picture_size,
        images=pairs.shared_levels(split.train),
        data=_data(pairs, split),
    )


def describe_synthesizer(
    method: str,
    network: dict[str, Any],
    contrasts: Sequence[str],
    data: PolarizationSet,
    split: Split,
    picture_size: tuple[int, int] | None = None,
) -> ModelCard:
    own: dict[str, Any] = {"optics": data.optics, "simulated": data.simulated}
    if data.levels is data.stated:  # so that the user need not state it again for such files
        own["stated_for"] = data[0].dtype.name
    return ModelCard(
        method=method,
        network=network["name"],
        arguments=network["arguments"],
        picture_size=picture_size,
        contrasts=list(contrasts),  # type: ignore[arg-type]
        intensity=data.levels,
        data=_data(data, split) | own,
    )


def chosen_contrasts(data: PolarizationSet, contrast: str | None, single: bool) -> list[str]:
    """`contrast`, or all that the data has. `single` is for a network that has one output."""
    chosen = [contrast] if contrast else data.contrasts
    if not set(chosen) <= set(data.contrasts) or (single and len(chosen) > 1):
        cause = f"{data} has no {contrast}" if contrast else "that method learns one contrast"
        raise InputError(f"{cause}. Give --contrast {' or '.join(data.contrasts)}.")
    return chosen


def describe_classifier(method: str, images: LabelledImages, split: Split) -> ModelCard:
    data = _data(images, split)
    trained = {images.case_of[index].label for index in split.train}
    if len(images.classes) < 2 or trained != set(images.classes):
        raise InputError(
            f"{images} has the classes {images.classes}, and its training part {sorted(trained)}. "
            "Give two classes or more, each with three subjects or more."
        )
    scales = sorted(set(map(scale_of, images.files)))
    return ModelCard(
        method=method,
        network="classifier",
        arguments={"classes": len(images.classes)},
        classes=images.classes,
        data=data | {"scales": scales, "simulated": images.simulated},
    )


def _data(scans: Scans, split: Split) -> dict[str, Any]:
    if not (split.train and split.validation):
        raise InputError(f"{scans} needs a train and a validation part. Give it both.")
    # No file names: they can identify a patient, and models get passed around.
    return {
        "fingerprint": scans.fingerprint(),
        "bscans": len(scans),
        "split": split.by,
        "trained_on": " ".join(map(scans.mark, split.train)),  # so that these are never scored
    }
