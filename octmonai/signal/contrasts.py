"""Pictures of intensity and of polarization contrast, and where in them there is tissue."""

from functools import cache
from typing import NamedTuple

import numpy as np

from octmonai.io.metadata import IntensityScale
from octmonai.signal.smoothing import window_mean


class Contrast(NamedTuple):
    title: str
    range: tuple[float, float]
    colours: str  # a Matplotlib colour map


CONTRASTS = {
    "dopu": Contrast("DOPU", (0, 1), "turbo"),
    "retardation": Contrast("retardation (°)", (0, 90), "turbo"),
}
SHOWN = CONTRASTS | {"axis": Contrast("optic axis (°)", (-90, 90), "hsv")}
SPAN_DB = 45
SQUARE = 202
_FLOOR_DB = 5  # above black
_TISSUE_DB = 5  # above the floor, on average in a window
_MARGIN_ROWS = 6
_HUES = 255  # so that a hue or grey, and an intensity, fit 16 bits together


def intensity_picture(image: np.ndarray, levels: IntensityScale) -> np.ndarray:
    """0 to 1. Decibels count from the B-scan's own noise, so that a scanner's gain is no matter."""
    if levels.scale == "display":
        return levels.to_picture(image)
    decibels = image.astype(np.float32)
    if levels.scale == "linear":
        decibels = 10 * np.log10(np.maximum(decibels, 1e-30))
    return np.clip((decibels - _floor(decibels) + _FLOOR_DB) / np.float32(SPAN_DB), 0, 1)


def tissue_mask(picture: np.ndarray) -> np.ndarray:
    """Where a whole B-scan's intensity is high enough for its polarization to mean something."""
    threshold = _floor(picture) + _TISSUE_DB / SPAN_DB
    # Capped, so that a bright surface does not draw the air above it into the mask.
    return window_mean(np.minimum(picture, threshold + _TISSUE_DB / SPAN_DB), (7, 7)) > threshold


def _floor(image: np.ndarray) -> np.float32:
    """The level of the emptiest depths, leaving out blank padding where there is anything else."""
    some = image[:, :: image.shape[1] // 128 + 1]
    some, count = np.sort(some), some.shape[1]  # five times as quick as `np.median`
    profile = (some[:, (count - 1) // 2] + some[:, count // 2]) / 2
    recorded = profile[(some[:, -1] > some[:, 0]) & (profile > -299)]
    if len(recorded) > 32 and recorded[0] < recorded[4:].min():
        recorded = recorded[4:]  # removing the background took noise from around zero delay too
    return np.float32(np.percentile(recorded, 3) if len(recorded) else 0)


def without_margins(mask: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns that are left when the dark margins are cropped.

    A thin line above the tissue, such as that at zero delay, counts as margin.
    """
    runs = np.ma.clump_masked(np.ma.masked_greater(mask.mean(axis=1), 0.02))
    if not runs:
        return slice(0, mask.shape[0]), slice(0, mask.shape[1])
    longest = max(run.stop - run.start for run in runs)
    top = next(run.start for run in runs if run.stop - run.start >= longest / 5)
    columns = np.flatnonzero(mask[top:].mean(axis=0) >= min(0.02, mask[top:].mean()))
    return slice(max(top - _MARGIN_ROWS, 0), runs[-1].stop), slice(columns[0], columns[-1] + 1)


def two_squares(images: np.ndarray, mask: np.ndarray, size: int = SQUARE) -> np.ndarray:
    """The second paper's crops of `images` (channel, depth, aline), on a new first axis.

    They start at the tissue's top, and lie in the middle of its left and right half. They overlap
    if the tissue is too narrow, and are padded with zeros if the image is too small.
    """
    rows, columns = without_margins(mask)
    short = [(0, max(size - side, 0)) for side in mask.shape]
    images = np.pad(images, [(0, 0), *short])
    top = min(rows.start, images.shape[1] - size)
    spare = max((columns.stop - columns.start - 2 * size) // 4, 0)
    lefts = np.clip([columns.start + spare, columns.stop - spare - size], 0, images.shape[2] - size)
    return np.array([images[:, top : top + size, left : left + size] for left in lefts])


def overlay(
    picture: np.ndarray, mask: np.ndarray, values: np.ndarray, kind: Contrast
) -> np.ndarray:
    """8-bit RGB: the contrast's colour where there is tissue, as bright as the intensity."""
    low, high = kind.range
    hue = np.clip((values - low) * np.float32(_HUES / (high - low)), 0, _HUES - 1).astype(np.uint16)
    grey = (255 * picture).astype(np.uint8)
    return _shades(kind.colours).take(256 * np.where(mask, hue, _HUES) + grey, axis=0)


@cache
def _shades(colours: str) -> np.ndarray:
    """Each of a colour map's hues, and then grey, at each of 256 intensities."""
    from matplotlib import colormaps

    hues = colormaps[colours](np.linspace(0, 1, _HUES), bytes=True)[:, None, :3]
    grey = np.arange(256)[:, None]
    shaded = hues * np.minimum(0.15 + 1.3 * grey / 255, 1)
    return np.vstack([*shaded, grey.repeat(3, axis=1)]).astype(np.uint8)
