"""What every reader of images returns."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from octmonai.errors import InputError
from octmonai.io.metadata import Identity, ImageMetadata, IntensityScale
from octmonai.signal.picking import evenly

MAX_PIXELS = 2**26
DAMAGED = "It is cut off or damaged. Copy or export it again."


@dataclass(frozen=True)
class ImageFile:
    """`read(index)` gives one B-scan's stored values, with axes (depth, aline)."""

    path: Path
    format: str
    shape: tuple[int, int, int]  # (bscan, depth, aline)
    read: Callable[[int], np.ndarray]
    metadata: ImageMetadata
    identity: Identity = field(default_factory=Identity)
    series: tuple[str, int] | None = field(default=None, repr=False)  # which, and the place in it
    colours: Callable[[int], np.ndarray] | None = None  # reads any colours too, on a last axis
    # Reads the instrument's own ILM and BM, (boundary, aline) in pixel rows, NaN where it has none.
    lines: Callable[[int], np.ndarray] | None = None

    def __post_init__(self) -> None:
        check_size(self.path, *self.shape[1:])

    @cached_property
    def levels(self) -> IntensityScale:
        return levels_of(self.metadata.levels, map(self.read, evenly(self.shape[0], 8)))


def levels_of(stated: IntensityScale | None, images: Iterable[np.ndarray]) -> IntensityScale:
    """As they are stated, or else as the values suggest."""
    if stated and stated.range:
        return stated
    values = np.concatenate([image.ravel() for image in images])
    black, middle, white = map(float, np.percentile(values, [0.1, 50, 100]))
    scale = stated.scale if stated else "dbfs" if middle < 0 else "display"
    black = middle - 20 if scale == "dbfs" else black
    return IntensityScale(scale=scale, range=(black, max(white, black + 1e-9)))


def check_size(path: Path, rows: int, columns: int) -> None:
    if not 0 < rows * columns <= MAX_PIXELS:
        raise InputError(
            f"{path} has images of {rows} × {columns} pixels; the limit is {MAX_PIXELS:,}. "
            "Export single B-scans."
        )


def whole_range(dtype: np.dtype) -> IntensityScale | None:
    """Unsigned integers are a picture from 0 to their largest value. Other types do not say."""
    unsigned = dtype.kind == "u" and dtype.itemsize <= 2
    return IntensityScale(scale="display", range=(0, np.iinfo(dtype).max)) if unsigned else None


def grey(pixels: np.ndarray, path: Path) -> np.ndarray:
    """A grey picture, however it was saved. A few coloured marks may be drawn on it."""
    if pixels.ndim == 2 or pixels.shape[2] < 3:
        return pixels if pixels.ndim == 2 else pixels[..., 0]
    if coloured_share(pixels) > 0.15:
        raise InputError(f"{path} is in colour, so its intensities are lost. Export it in grey.")
    return np.sort(pixels[..., :3], axis=2)[..., 1]


def coloured_share(pixels: np.ndarray) -> float:
    if pixels.ndim == 2 or pixels.shape[2] < 3:
        return 0.0
    colours = pixels[..., :3]
    return float((np.ptp(colours, axis=2) > 0.06 * float(colours.max())).mean())
