"""Recordings as the `data` of a MONAI data set."""

import copy
from collections.abc import Sequence
from typing import Any

from monai.utils import ensure_tuple

from octmonai.data.items import LazyItems
from octmonai.data.transforms import CHECKED
from octmonai.io.metadata import IntensityScale
from octmonai.io.recordings import Pairs, Recording


class BScans(LazyItems):
    """One item for each B-scan in `indices` and each bit depth in `bits`.

    Every key holds the recorded codes, axes (1, aline, sample), and `"label"` the reference's.
    `"bits"` tells `Quantized` what to keep, and `"recording_index"` is the place in the recording.
    """

    def __init__(
        self,
        recording: Recording,
        indices: Sequence[int] | None = None,
        bits: int | Sequence[int] | None = None,
        keys: str | Sequence[str] = ("image", "label"),
    ) -> None:
        self.recording, self.keys = recording, ensure_tuple(keys)
        self.indices = range(len(recording)) if indices is None else indices
        self.bits = ensure_tuple(recording.scanner.bits if bits is None else bits)

    def __len__(self) -> int:
        return len(self.indices) * len(self.bits)

    def read(self, index: int) -> dict[str, Any]:
        position, depth = divmod(index, len(self.bits))
        bscan = self.indices[position]
        codes = self.recording[bscan][None]
        item: dict[str, Any] = {CHECKED: bscan, "bits": self.bits[depth]}
        for key in self.keys:
            averaged = key == "label" and self.recording.averages_reference
            values = self.recording.reference(bscan)[None] if averaged else codes
            item |= {key: values, f"{key}_bits": self.recording.scanner.bits}
        return item


class Unpaired(LazyItems):
    """Takes each `"image"` from one half of the B-scans and each `"label"` from the other, so that
    no B-scan is ever seen at both depths. `paired` is a `BScans` or a `PairedPictures`."""

    def __init__(self, paired: Any) -> None:
        self.images, self.labels = copy.copy(paired), copy.copy(paired)
        self.images.indices, self.labels.indices = paired.indices[::2], paired.indices[1::2][::-1]

    def __len__(self) -> int:
        return len(self.images) if self.labels else 0

    def read(self, index: int) -> dict[str, Any]:
        return self.images[index] | {"label": self.labels[index % len(self.labels)]["label"]}


class PairedPictures(LazyItems):
    """Each item is a low-bit `"image"` and its `"label"`: 0 to 1, with axes (1, depth, aline)."""

    def __init__(self, pairs: Pairs, indices: Sequence[int], levels: IntensityScale) -> None:
        self.pairs, self.indices, self.levels = pairs, indices, levels if levels.range else None

    def __len__(self) -> int:
        return len(self.indices)

    def read(self, index: int) -> dict[str, Any]:
        sides = {"image": self.pairs, "label": self.pairs.references}
        return {
            key: side.picture(self.indices[index], self.levels)[None] for key, side in sides.items()
        }
