"""Segmenting a DICOM series into a DICOM segmentation and a measurement report."""

from pathlib import Path

from octmonai.errors import InputError
from octmonai.io.recordings import Images
from octmonai.io.recordings.images import open_intensity
from octmonai.io.writers import Volume
from octmonai.io.writers.dicom_parts import frames_of
from octmonai.io.writers.dicom_reports import save_choroid_report
from octmonai.io.writers.dicom_segmentation import save_segments
from octmonai.segment.measures import FLAGS, measure
from octmonai.segment.model import Layers
from octmonai.segment.thickness import label_map


def open_series(paths: list[Path]) -> Images:
    images = open_intensity(paths)
    if images.files[0].format != "DICOM":
        raise InputError(f"{images} is not DICOM. Make it so with `octmonai convert`.")
    return images


def save_layers(layers: Layers, folder: Path) -> None:
    """`folder` gets `segmentation.dcm` and `report.dcm`."""
    images, rows, *_ = layers
    metadata, sources = images.metadata, frames_of(images.identity)
    segmentation = save_segments(
        folder / "segmentation.dcm",
        Volume(images.shape, metadata, identity=images.identity),
        sources,
        lambda index: label_map(rows[index], images.shape[1]),
    )
    found = measure(layers)
    comment = "Measured on a model's segmentation, which should be checked against the images."
    comment += "".join(f" {FLAGS[flag]}" for flag in found.flags)
    comment += f" Those are: {metadata.description}." * bool(metadata.description)
    save_choroid_report(
        folder / "report.dcm", found.choroid, segmentation, sources, metadata.laterality, comment
    )
