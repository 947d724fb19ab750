"""Polarization data as the items of a MONAI data set."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from monai.transforms import Randomizable, Transform

from octmonai.data.items import LazyItems
from octmonai.data.transforms import Item
from octmonai.polarization.cohorts import PolarizationSet
from octmonai.signal.contrasts import SPAN_DB, SQUARE, two_squares

_ONE_CHANNEL_FLOOR_DB = 3.84  # how far its median noise lies under that of two channels' sum


class SquareCrops(LazyItems):
    """The second paper's preparation: two squares of each B-scan in `indices`, less its margins.

    `"image"` is the intensity picture, and `"label"` each of `contrasts` followed by the mask.
    """

    def __init__(
        self,
        data: PolarizationSet,
        indices: Sequence[int],
        contrasts: Sequence[str] | None = None,
        size: int = SQUARE,
        eight_bits: bool = False,
        seen_by: str = "intensity",
    ) -> None:
        self.data, self.indices, self.contrasts = data, indices, contrasts or data.contrasts
        self.size, self.eight_bits, self.seen_by = size, eight_bits, seen_by
        self._both = lru_cache(1)(self._cut)

    def __len__(self) -> int:
        return 2 * len(self.indices)

    def read(self, index: int) -> dict[str, Any]:
        position, side = divmod(index, 2)
        square = self._both(self.indices[position])[side].copy()
        item = {"image": square[:1], "label": square[1:-1], "tissue": square[-1]}
        return item | {"bscan": self.indices[position]}

    def _cut(self, index: int) -> np.ndarray:
        site = self.data.site(index, self.seen_by)
        values = np.array([site.picture, *(site.contrasts[name] for name in self.contrasts)])
        values = (255 * values).round() / 255 if self.eight_bits else values
        images = np.concatenate([values, [site.mask, site.tissue]], dtype=np.float32)
        return two_squares(images, site.mask, self.size)


class RandSingleChanneld(Randomizable, Transform):
    """With probability `prob`, show `"image"` as a scanner of one polarization would see it.

    Such a scanner loses the part of the light that birefringence has turned, and so shows bands.
    The label's retardation says how large that part is, so no second scanner is needed.
    """

    def __init__(self, contrasts: Sequence[str], prob: float = 0.3) -> None:
        self.prob = prob if "retardation" in contrasts else 0
        self.channel = list(contrasts).index("retardation") if self.prob else 0

    def __call__(self, data: Item) -> Item:
        if self.R.rand() >= self.prob:
            return data
        turned = np.sin(np.float32(np.pi / 2) * np.asarray(data["label"][self.channel])) ** 2
        still_seen = self.R.rand() ** 2  # 0 for circular light, 1 for light along the tissue's axis
        kept = 1 - (1 - still_seen) * turned + 1e-4
        change_db = 10 * np.log10(kept) + _ONE_CHANNEL_FLOOR_DB * (1 - still_seen) ** 2
        return {**data, "image": np.clip(np.asarray(data["image"]) + change_db / SPAN_DB, 0, 1)}
