"""Segmenting arrays and opened images with a model."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from octmonai.errors import InputError, naming_file
from octmonai.io.metadata import IntensityScale
from octmonai.io.recordings import Images
from octmonai.locations import SEGMENTATION
from octmonai.models.model import Model, Prediction, Signature, Source
from octmonai.segment.scans import Networks, Spacing, segment_scans

_LARGEST_UM = 30_000  # of a B-scan's depth or width: more than a whole eye


class Layers(NamedTuple):
    images: Images
    rows: np.ndarray  # (bscan, boundary, aline)
    spacing_um: Spacing


class SegmenterModel(Model):
    title, bundle, shipped = "a segmenter", SEGMENTATION, True
    command = "segment IMAGES --model THIS_FOLDER --out segmentation"

    @property
    def networks(self) -> Networks:
        def run(part: str, view: np.ndarray) -> np.ndarray:
            return np.exp(np.maximum(self.predict(view.astype(np.float32), part), -30))

        return Networks(partial(run, "retina"), partial(run, "choroid"))

    def infer(self, scans: Images, pixel_um: Sequence[float] | None = None, **_: Any) -> Prediction:
        images, rows, spacing_um = find_layers(scans, self, pixel_um)
        return Prediction(images, ({"pred": lines} for lines in rows), spacing_um)

    @property
    def signature(self) -> Signature:
        return Signature(
            parameters=[(f"{axis}_um", "double", 0.0) for axis in ("bscan", "depth", "aline")]
        )

    def serve(self, data: np.ndarray, **sizes: Any) -> np.ndarray:
        bscan, depth, aline = (sizes.get(f"{a}_um") or None for a in ("bscan", "depth", "aline"))
        return find_boundaries(data, (bscan, depth, aline), self).astype(np.float32)

    def graphs(self) -> Any:
        network: Any = self.network
        return {
            "_retina": (network.retina, (2, 320, 288)),
            "_choroid": (network.choroid, (3, 320, 288)),
        }


def find_boundaries(
    images: np.ndarray, spacing_um: Spacing = (None, None, None), model: Source = None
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
    rows = np.array(
        list(segment_scans(map(_evened, volume), SegmenterModel.load(model).networks, spacing_um))
    )
    return rows if images.ndim == 3 else rows[0]


def segment_images(
    images: Images, spacing_um: Spacing, model: Source = None
) -> Iterator[np.ndarray]:
    """The same for one file's or series' images, whose B-scans are neighbours only in a raster."""
    metadata = images.files[0].metadata
    check_spacing(spacing_um, images.shape)
    step = spacing_um[0] if metadata.pattern in (None, "raster") else None
    exported = images.files[0].format in ("PNG", "JPEG", "TIFF") and images[0].dtype.kind == "u"
    pictures = (
        images.picture(at) if exported else _evened(images[at]) for at in range(len(images))
    )
    return segment_scans(
        pictures, SegmenterModel.load(model).networks, (step, *spacing_um[1:]), exported
    )


def find_layers(
    images: Images, model: Source = None, pixel_um: Sequence[float] | None = None
) -> Layers:
    spacing_um = _spacing(images, pixel_um)
    with naming_file(images):
        rows = np.array(list(segment_images(images, spacing_um, model)))
    if np.isnan(rows).all():
        raise InputError(f"{images} shows no retina. Give B-scans of one, vitreous at the top.")
    return Layers(images, rows, spacing_um)


def _spacing(images: Images, pixel_um: Sequence[float] | None) -> Spacing:
    step, depth, aline = images.metadata.spacing_um
    given = [*(pixel_um or ()), None, None, None]
    return given[2] or step, given[0] or depth, given[1] or aline


def check_spacing(spacing_um: Spacing, shape: tuple[int, ...]) -> None:
    for size, count in zip(spacing_um, (1, *shape[1:]), strict=True):
        if size is not None and not 0.2 <= size <= _LARGEST_UM / count:
            raise InputError(
                f"a pixel of {size:g} µm does not fit an eye. Give --pixel-um in micrometres."
            )


def _evened(image: np.ndarray) -> np.ndarray:
    """Linear intensities crowd near 0, where the bins of the ranking would merge them."""
    image = image.astype(np.float32)
    low, middle, high = np.percentile(image[::4, ::4], [0, 60, 100])
    crowded = low >= 0 and middle - low < (high - low) / 100
    return (
        IntensityScale(scale="linear", range=(0, image.max())).to_picture(image)
        if crowded
        else image
    )
