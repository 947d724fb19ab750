"""Finding the retina's and the choroid's boundaries with a model."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from octmonai.errors import InputError, naming_file
from octmonai.io.images.file import whole_range
from octmonai.io.metadata import IntensityScale
from octmonai.io.recordings.images import Images
from octmonai.locations import SEGMENTATION
from octmonai.models.model import Model, Prediction, Signature, Source
from octmonai.segment.labels import DrawnBoundaries
from octmonai.segment.scans import Networks, Spacing, segment_scans
from octmonai.signal.display import looks_linear

_PICTURES = ("PNG", "JPEG", "TIFF", "BMP")
_LARGEST_UM = 30_000  # of a B-scan's depth or width: more than a whole eye


class Layers(NamedTuple):
    """A volume's boundaries, in pixel rows."""

    images: Images
    rows: np.ndarray  # (bscan, boundary, aline)
    spacing_um: Spacing
    doubt: np.ndarray | None = None  # the CSI's expected error (bscan, aline); NaN if drawn
    fovea: tuple[int, int] | None = None  # B-scan and A-line, if the user gave it


class SegmenterModel(Model):
    """Ours has two networks. Any other maps one channel to each boundary's logits."""

    title, bundle, shipped = "a segmenter", SEGMENTATION, True
    command = "segment IMAGES --model THIS_FOLDER --out segmentation"

    @property
    def networks(self) -> Networks:
        def run(part: str, view: np.ndarray) -> np.ndarray:
            return np.exp(np.maximum(self.predict(view.astype(np.float32), part), -30))

        return Networks(partial(run, "retina"), partial(run, "choroid"))

    def lines(
        self, pictures: Iterable[np.ndarray], spacing_um: Spacing, exported: bool
    ) -> np.ndarray:
        return np.array(list(segment_scans(pictures, self.networks, spacing_um, exported)))

    def search(self, images: Images, pixel_um: Sequence[float] | None = None) -> Layers:
        """Whatever boundaries are visible, which may be none."""
        spacing_um = spacing_of(images, pixel_um)
        step = spacing_um[0] if images.files[0].metadata.pattern in (None, "raster") else None
        pictures = (picture_of(images, at) for at in range(len(images)))
        lines = self.lines(pictures, (step, *spacing_um[1:]), is_export(images))
        return Layers(images, lines[:, :3], spacing_um, lines[:, 3])

    def layers(self, images: Images, pixel_um: Sequence[float] | None = None) -> Layers:
        """Like `search`, but images without a retina are refused."""
        found = self.search(images, pixel_um)
        if np.isnan(found.rows).all():
            raise InputError(f"{images} shows no retina. Give B-scans of one, vitreous at the top.")
        return found

    def infer(
        self,
        scans: Images,
        pixel_um: Sequence[float] | None = None,
        drawn: DrawnBoundaries | None = None,
        **_: Any,
    ) -> Prediction:
        """Each B-scan has `"pred"`, its boundaries. Those that are `drawn` for it are taken
        instead."""
        rows, fovea = drawn.of(scans) if drawn else (None, None)
        missing = np.ones(len(scans), bool) if rows is None else np.isnan(rows).all(axis=(1, 2))
        if rows is None or missing.all():
            layers = self.layers(scans, pixel_um)
        else:
            layers = Layers(scans, rows, spacing_of(scans, pixel_um))
            if missing.any():
                found = self.search(scans, pixel_um)
                assert found.doubt is not None
                rows[missing], found.doubt[~missing] = found.rows[missing], np.nan
                layers = layers._replace(doubt=found.doubt)
        return Prediction(
            scans, ({"pred": own} for own in layers.rows), layers._replace(fovea=fovea)
        )

    @property
    def signature(self) -> Signature:
        return Signature(
            parameters=[(f"{axis}_um", "double", 0.0) for axis in ("bscan", "depth", "aline")]
        )

    def serve(self, data: np.ndarray, **sizes: Any) -> np.ndarray:
        bscan, depth, aline = (sizes.get(f"{a}_um") or None for a in ("bscan", "depth", "aline"))
        return find_boundaries(data, (bscan, depth, aline), self).astype(np.float32)

    def network_channels(self) -> tuple[list[str], list[str]]:
        return ["rank of brightness", "the brightest ranks, spread out"], ["ILM", "BM"]

    def graphs(self) -> Any:
        network: Any = self.network
        return {
            "_retina": (network.retina, (2, 320, 288)),
            "_choroid": (network.choroid, (3, 320, 288)),
        }


class DirectSegmenterModel(SegmenterModel):
    """One network of a user's choice, which gives the logits of all three boundaries."""

    @property
    def networks(self) -> Networks:
        def run(view: np.ndarray) -> np.ndarray:
            logits = np.pad(self.predict(view[:1]), ((0, 0), (0, 1), (0, 0)))
            shares = np.exp(logits - logits.max(axis=1, keepdims=True))
            return shares / shares.sum(axis=1, keepdims=True)

        return Networks(run, None)

    def network_channels(self) -> tuple[list[str], list[str]]:
        return ["rank of brightness"], ["ILM", "BM", "CSI"]

    def graphs(self) -> Any:
        return Model.graphs(self)


def find_boundaries(
    images: np.ndarray,
    spacing_um: Spacing = (None, None, None),
    model: Source = None,
    *,
    pixel_um: Sequence[float] | float | None = None,
) -> np.ndarray:
    """The ILM, BM and CSI of images (bscan, depth, aline) on any scale, or of one B-scan.

    The result has axes (bscan, boundary, aline), in pixel rows, with NaN where a boundary is not
    visible. Sizes are `pixel_um`, in the command's order: depth, A-line, B-scan step; or
    `spacing_um`, in the array's. Give the step only for a raster volume.
    """
    images = np.asarray(images)
    if images.dtype.kind not in "buif":
        raise InputError(f"the images hold {images.dtype} values. Give real ones, on any scale.")
    if images.ndim not in (2, 3) or not images.size or not np.isfinite(images).all():
        raise InputError(
            f"the images have shape {images.shape} or NaN. Give (bscan, depth, aline)."
        )
    if pixel_um is not None and any(spacing_um):
        raise InputError("both pixel_um and spacing_um are given. Give one.")
    volume = images.reshape(-1, *images.shape[-2:])
    spacing_um = _with_sizes(
        spacing_um, None if pixel_um is None else np.ravel(pixel_um).tolist(), volume.shape
    )
    # Whole numbers, and 0 to 1, are what a picture export holds. It may have a fundus panel.
    unit = volume.dtype.kind == "f" and 0 <= volume.min() <= volume.max() <= 1
    exported = (volume.dtype.kind == "u" or unit) and not looks_linear(volume[0])
    scale = whole_range(volume.dtype) or IntensityScale(
        scale="display", range=(0, 1 if unit else volume.max() or 1)
    )
    pictures = map(scale.to_picture if exported else _evened, volume)
    rows = SegmenterModel.load(model).lines(pictures, spacing_um, exported)[:, :3]
    return rows if images.ndim == 3 else rows[0]


def spacing_of(images: Images, pixel_um: Sequence[float] | None) -> Spacing:
    with naming_file(images):
        return _with_sizes(images.files[0].metadata.spacing_um, pixel_um, images.shape)


def is_export(images: Images) -> bool:
    return images.files[0].format in _PICTURES and images[0].dtype.kind == "u"


def picture_of(images: Images, index: int) -> np.ndarray:
    """A B-scan on a scale whose ranks can be told apart."""
    image = images[index]
    if image.dtype.kind == "u" and images.files[0].format in _PICTURES:
        return images.levels.to_picture(image)
    return _evened(image)


def _with_sizes(
    spacing_um: Spacing, pixel_um: Sequence[float] | None, shape: tuple[int, ...]
) -> Spacing:
    if len(pixel_um or ()) > 3:
        raise InputError("there are too many pixel sizes. Give depth, A-line and B-scan at most.")
    given: list[float | None] = [*(pixel_um or ()), None, None, None]
    depth, aline, step = given[:3]
    step, depth, aline = (
        own if new is None else new
        for new, own in zip((step, depth, aline), spacing_um, strict=True)
    )
    for size, count in zip((step, depth, aline), (1, *shape[1:]), strict=True):
        if size is not None and not 0.2 <= size <= _LARGEST_UM / count:
            raise InputError(
                f"a pixel of {size:g} µm does not fit an eye. Give --pixel-um in micrometres."
            )
    return step, depth, aline


def _evened(image: np.ndarray) -> np.ndarray:
    """Linear intensities crowd near 0, where the bins of the ranking would merge them."""
    image = image.astype(np.float32)
    return image.clip(0) ** 0.25 if looks_linear(image) else image
