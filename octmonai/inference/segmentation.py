"""Segmenting arrays and opened images with a model."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from os import PathLike
from typing import NamedTuple

import numpy as np

from octmonai.errors import InputError, concerning
from octmonai.inference.model import Model, load_model
from octmonai.io.facts import Levels
from octmonai.locations import SEGMENTATION, bundle_path
from octmonai.recordings import Images
from octmonai.segment.scans import Networks, Spacing, segment_scans

Segmenter = Model | str | PathLike[str] | None
_LARGEST_UM = 30_000  # of a B-scan's depth or width: more than a whole eye


class Layers(NamedTuple):
    images: Images
    rows: np.ndarray  # (bscan, boundary, aline)
    spacing_um: Spacing


def find_boundaries(
    images: np.ndarray, spacing_um: Spacing = (None, None, None), model: Segmenter = None
) -> np.ndarray:
    """The ILM, BM and CSI of images (bscan, depth, aline) on any scale, or of one B-scan.

    The result has axes (bscan, boundary, aline), in pixel rows, with NaN where a boundary is not
    visible. `spacing_um` is (B-scan step, depth, A-line); give the first only for a raster volume.
    """
    images = np.asarray(images)
    if images.ndim not in (2, 3) or not images.size or not np.isfinite(images).all():
        raise InputError(
            f"the images have shape {images.shape} or NaN. Give (bscan, depth, aline)."
        )
    volume = images.reshape(-1, *images.shape[-2:])
    check_spacing(spacing_um, volume.shape)
    rows = np.array(list(segment_scans(map(_evened, volume), networks(model), spacing_um)))
    return rows if images.ndim == 3 else rows[0]


def segment_images(
    images: Images, spacing_um: Spacing, model: Segmenter = None
) -> Iterator[np.ndarray]:
    """The same for one file's or series' images, whose B-scans are neighbours only in a raster."""
    facts = images.files[0].facts
    check_spacing(spacing_um, images.shape)
    step = spacing_um[0] if facts.pattern in (None, "raster") else None
    exported = images.files[0].format in ("PNG", "JPEG", "TIFF") and images[0].dtype.kind == "u"
    pictures = (
        images.picture(at) if exported else _evened(images[at]) for at in range(len(images))
    )
    return segment_scans(pictures, networks(model), (step, *spacing_um[1:]), exported)


def find_layers(
    images: Images, model: Segmenter = None, pixel_um: Sequence[float] | None = None
) -> Layers:
    spacing_um = _spacing(images, pixel_um)
    with concerning(images):
        rows = np.array(list(segment_images(images, spacing_um, model)))
    if np.isnan(rows).all():
        raise InputError(f"{images} shows no retina. Give B-scans of one, vitreous at the top.")
    return Layers(images, rows, spacing_um)


def _spacing(images: Images, pixel_um: Sequence[float] | None) -> Spacing:
    step, depth, aline = images.facts.spacing_um
    given = [*(pixel_um or ()), None, None, None]
    return given[2] or step, given[0] or depth, given[1] or aline


def as_segmenter(model: Segmenter) -> Model:
    loaded = model if isinstance(model, Model) else load_model(model) if model else _shipped()
    if loaded.card.network != "segmenter":
        raise InputError(f"{loaded.folder} is no segmenter. Name one, or none.")
    return loaded


def networks(model: Segmenter) -> Networks:
    loaded = as_segmenter(model)

    def run(part: str, view: np.ndarray) -> np.ndarray:
        return np.exp(np.maximum(loaded.predict(view.astype(np.float32), part), -30))

    return Networks(partial(run, "retina"), partial(run, "choroid"))


def check_spacing(spacing_um: Spacing, shape: tuple[int, ...]) -> None:
    for size, count in zip(spacing_um, (1, *shape[1:]), strict=True):
        if size is not None and not 0.2 <= size <= _LARGEST_UM / count:
            raise InputError(
                f"a pixel of {size:g} µm does not fit an eye. Give --pixel-um in micrometres."
            )


@cache
def _shipped() -> Model:
    return load_model(bundle_path(SEGMENTATION))


def _evened(image: np.ndarray) -> np.ndarray:
    """Linear intensities crowd near 0, where the bins of the ranking would merge them."""
    image = image.astype(np.float32)
    low, middle, high = np.percentile(image[::4, ::4], [0, 60, 100])
    crowded = low >= 0 and middle - low < (high - low) / 100
    return Levels(scale="linear", range=(0, image.max())).to_picture(image) if crowded else image
