"""What training a restorer needs: its starting weights, its profile and its card."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from monai.utils import ensure_tuple

from octmonai.errors import InputError
from octmonai.io.recordings.images import Pairs
from octmonai.io.recordings.recording import Recording
from octmonai.io.recordings.scans import Split
from octmonai.models.card import ModelCard
from octmonai.restoration.model import worth_restoring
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
