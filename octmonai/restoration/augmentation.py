"""Random transforms that make much training data out of a few full-depth B-scans."""

from collections.abc import Sequence

import numpy as np
from monai.transforms import Randomizable, Transform

from octmonai.data.transforms import Item, Profile, recorded_by
from octmonai.scanner.profile import as_scanner
from octmonai.signal.background import background


class RandRequantized(Randomizable, Transform):
    """Before `Quantized`: the same sample, as another sweep of the converter might have met it.

    It picks the item's bit depth from `bits`, takes at most `alines` neighbouring A-lines in
    either direction, and turns the fringe of `"image"` over half the time. It then shifts that
    fringe by a little, or with probability `any_offset` by up to half a step. Each of these gives
    new quantisation noise for the same reference, which stops overfitting. Small shifts keep the
    spectrum's place among the thresholds, which a model can learn for its own scanner.
    """

    def __init__(
        self,
        bits: Sequence[int],
        scanner: Profile | None = None,
        any_offset: float = 1.0,
        alines: int = 256,
    ) -> None:
        self.bits, self.scanner = bits, as_scanner(scanner)
        self.any_offset, self.alines = any_offset, alines

    def __call__(self, data: Item) -> Item:
        item = dict(data)
        first = self.R.randint(max(item["image"].shape[1] - self.alines, 0) + 1)
        direction = self.R.choice([-1, 1])
        for key in ("image", "label"):
            item[key] = item[key][:, first : first + self.alines][:, ::direction].copy()

        scanner, codes = recorded_by(self.scanner, item, "image"), item["image"][0]
        item["bits"] = int(self.R.choice(self.bits))
        step = 2 ** (scanner.bits - item["bits"])
        if step == 1:  # already as coarse as asked, so there is no quantising to redo
            return item
        offset = self.R.uniform(-0.5, 0.5) * step * (1 if self.R.rand() < self.any_offset else 0.05)
        offset = 0 if scanner.reference else round(offset)  # a recorded background would not move
        if self.R.rand() < 0.5:
            codes = 2 * background(codes, scanner) - codes
        moved = np.clip(codes + np.float32(offset + 0.5), 0, 2**scanner.bits - 1)
        item["image"] = moved.astype(np.uint16)[None]
        return item


class RandBlockCropd(Randomizable, Transform):
    """Cut the evidence `"image"` and its `"label"` to `size` (depths, A-lines), within the
    scanner's `depth_range`. A B-scan that is too small is mirrored. Crops favour bright depths."""

    def __init__(self, size: Sequence[int], scanner: Profile | None = None) -> None:
        self.blocks, self.scanner = np.array(size) // 2, as_scanner(scanner)

    def __call__(self, data: Item) -> Item:
        item = dict(data)
        scanner = item.get("scanner", self.scanner)
        shown = scanner.shown
        if scanner.flip_depth:
            shown = slice(scanner.depths - shown.stop, scanner.depths - shown.start)
        top, end, width = shown.start // 2, shown.stop // 2, item["label"].shape[2] // 2
        end = max(end, top + 1)
        image, label = (
            item["image"][:, top:end, :width],
            item["label"][:, 2 * top : 2 * end, : 2 * width],
        )
        missing = np.maximum(self.blocks - image.shape[1:], 0)
        if missing.any():
            image, label = _mirrored(image, label, missing)

        brightness = label[0, ::2, ::8].mean(axis=1).clip(0) + 10.0 * image[0, :, ::4].mean(
            axis=1, dtype=float
        )
        middle = self.R.choice(len(brightness), p=brightness / brightness.sum())
        spare = np.array(image.shape[1:]) - self.blocks
        row = int(np.clip(middle - self.R.randint(self.blocks[0]), 0, spare[0]))
        column = self.R.randint(spare[1] + 1)
        rows, columns = self.blocks
        item["image"] = image[:, row : row + rows, column : column + columns]
        item["label"] = label[:, 2 * row : 2 * (row + rows), 2 * column : 2 * (column + columns)]
        return item


def _mirrored(
    image: np.ndarray, label: np.ndarray, missing: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Mirror whole blocks, so that each pixel of the label stays with its evidence."""
    _, rows, columns = image.shape
    down, across = (0, missing[0]), (0, missing[1])
    blocks = np.pad(
        label.reshape(-1, rows, 2, columns, 2), ((0, 0), down, (0, 0), across, (0, 0)), "symmetric"
    )
    image = np.pad(image, ((0, 0), down, across), "symmetric")
    return image, blocks.reshape(-1, 2 * image.shape[1], 2 * image.shape[2])
