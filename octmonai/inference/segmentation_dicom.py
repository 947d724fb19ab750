"""Segmenting a DICOM series into a DICOM segmentation and a measurement report."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from octmonai.errors import InputError, concerning
from octmonai.inference.segmentation import Segmenter, segment_images
from octmonai.inference.segmentation_files import _spacing, _summary
from octmonai.inference.synthesis_dicom import open_intensity
from octmonai.io.writers import Volume
from octmonai.io.writers.dicom_parts import frames_of
from octmonai.io.writers.dicom_reports import Choroid, save_choroid_report
from octmonai.io.writers.dicom_segmentation import save_segments
from octmonai.recordings import Images
from octmonai.segment.scans import Spacing
from octmonai.segment.thickness import label_map


class Layers(NamedTuple):
    images: Images
    rows: np.ndarray  # (bscan, boundary, aline)
    spacing_um: Spacing


def open_series(paths: list[Path]) -> Images:
    images = open_intensity(paths)
    if images.files[0].format != "DICOM":
        raise InputError(f"{images} is not DICOM. Make it so with `octmonai convert`.")
    return images


def find_layers(
    images: Images, model: Segmenter = None, pixel_um: Sequence[float] | None = None
) -> Layers:
    spacing_um = _spacing(images, pixel_um)
    with concerning(images):
        rows = np.array(list(segment_images(images, spacing_um, model)))
    if np.isnan(rows).all():
        raise InputError(f"{images} shows no retina. Give B-scans of one, vitreous at the top.")
    return Layers(images, rows, spacing_um)


def save_layers(layers: Layers, folder: Path) -> None:
    """`folder` gets `segmentation.dcm` and `report.dcm`."""
    images, rows, spacing_um = layers
    facts, sources = images.facts, frames_of(images.inputs)
    segmentation = save_segments(
        folder / "segmentation.dcm",
        Volume(images.shape, facts, identity=images.identity),
        sources,
        lambda index: label_map(rows[index], images.shape[1]),
    )
    _, _, mean, subfoveal, unit, found, bscan, aline = _summary("", rows, spacing_um)
    fovea = None if bscan == "" else (bscan, aline)
    choroid = Choroid(float(mean or "nan"), float(subfoveal or "nan"), unit, float(found), fovea)
    comment = "Measured on a model's segmentation, which should be checked against the images."
    comment += f" Those are: {facts.description}." * bool(facts.description)
    save_choroid_report(
        folder / "report.dcm", choroid, segmentation, sources, facts.laterality, comment
    )
