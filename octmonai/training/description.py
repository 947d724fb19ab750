"""The card of a model that is about to be trained."""

from collections.abc import Sequence
from typing import Any

from monai.utils import ensure_tuple

from octmonai.data.splits import Split
from octmonai.errors import InputError
from octmonai.inference.model import ModelCard
from octmonai.recordings import Recording
from octmonai.scanner import Scanner


def describe_model(
    method: str,
    network: dict[str, Any],
    bits: int | Sequence[int] | None,
    scanner: Scanner,
    recording: Recording,
    split: Split,
    picture_size: tuple[int, int] | None = None,
) -> ModelCard:
    if bits is None:
        raise InputError(f"{method} learns one bit depth at a time. Give it, as in --bits 4.")
    if max(ensure_tuple(bits)) >= scanner.bits:
        raise InputError(
            f"{recording} has {scanner.bits} bits, so it is no reference for {bits} bits. "
            "Give a deeper recording, or a lower --bits."
        )
    return ModelCard(
        method=method,
        network=network["name"],
        arguments=network["arguments"],
        picture_size=picture_size,
        bits=sorted(set(ensure_tuple(bits))),
        scanner=scanner,
        # No file names: they can identify a patient, and models get passed around.
        data={"fingerprint": recording.fingerprint(), "bscans": len(recording), "split": split.by},
    )
