"""Segmenting a DICOM series into a DICOM segmentation and a measurement report."""

from pathlib import Path

from octmonai.errors import InputError
from octmonai.inference.segmentation import Layers
from octmonai.inference.synthesis_dicom import open_intensity
from octmonai.io.writers import Volume
from octmonai.io.writers.dicom_parts import frames_of
from octmonai.io.writers.dicom_reports import save_choroid_report
from octmonai.io.writers.dicom_segmentation import save_segments
from octmonai.recordings import Images
from octmonai.segment.thickness import label_map, measure_choroid


def open_series(paths: list[Path]) -> Images:
    images = open_intensity(paths)
    if images.files[0].format != "DICOM":
        raise InputError(f"{images} is not DICOM. Make it so with `octmonai convert`.")
    return images


def save_layers(layers: Layers, folder: Path) -> None:
    """`folder` gets `segmentation.dcm` and `report.dcm`."""
    images, rows, spacing_um = layers
    facts, sources = images.facts, frames_of(images.identity)
    segmentation = save_segments(
        folder / "segmentation.dcm",
        Volume(images.shape, facts, identity=images.identity),
        sources,
        lambda index: label_map(rows[index], images.shape[1]),
    )
    choroid = measure_choroid(rows, *spacing_um[1:])
    comment = "Measured on a model's segmentation, which should be checked against the images."
    comment += f" Those are: {facts.description}." * bool(facts.description)
    save_choroid_report(
        folder / "report.dcm", choroid, segmentation, sources, facts.laterality, comment
    )
