"""Synthetic contrast as DICOM: its values in grey, and its overlay in colour."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from pydicom.uid import MultiFrameTrueColorSecondaryCaptureImageStorage

from octmonai.io.images.dicom_header import discreetly
from octmonai.io.writers.dicom import grey_frames, tomography_header
from octmonai.io.writers.dicom_parts import (
    OWN_SCHEME,
    code,
    decimals,
    frames_of,
    instances,
    new_series,
    pixel_data,
    pixel_format,
    referenced_series,
    source_image,
)
from octmonai.io.writers.volume import Volume, Write


def synthetic_values(path: Path, volume: Volume) -> AbstractContextManager[Write]:
    """As ophthalmic tomography."""
    how = code("SYNTHESIS", OWN_SCHEME, "SYNTHETIC contrast, estimated from intensity")
    return grey_frames(path, volume, tomography_header(volume, how))


@contextmanager
def synthetic_overlay(path: Path, volume: Volume) -> Iterator[Write]:
    """A secondary capture, which any viewer shows, of 8-bit RGB pictures (depth, aline, 3)."""
    with pixel_data(path, _overlay_header(volume)) as file:
        yield lambda picture: file.write(picture.tobytes())


@discreetly()
def _overlay_header(volume: Volume) -> Any:
    metadata, count = volume.metadata, volume.shape[0]
    header = new_series(
        volume.identity,
        metadata.description,
        SOPClassUID=MultiFrameTrueColorSecondaryCaptureImageStorage,
        Modality="OT",
        ImageType=["DERIVED", "SECONDARY"],
        ConversionType="SYN",
        DerivationDescription=metadata.description,
        BurnedInAnnotation="NO",  # which asks only whether the pixels name the patient
        Laterality=metadata.laterality,
        PatientOrientation=None,
        PlanarConfiguration=0,
        **pixel_format(volume.shape, 8, colours=3),
    )
    if count > 1:
        header.FrameIncrementPointer = "PageNumberVector"
        header.PageNumberVector = list(range(1, count + 1))
    _, depth, aline = metadata.spacing_um
    if depth and aline:
        header.PixelSpacing = decimals(depth / 1000, aline / 1000)
    if sources := frames_of(volume.identity):
        header.SourceImageSequence = [source_image(each) for each in instances(sources)]
        header.ReferencedSeriesSequence = referenced_series(sources)
    return header
