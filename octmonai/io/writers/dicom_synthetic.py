"""Synthetic contrast as DICOM: its values in grey, and its overlay in colour."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from pydicom.uid import MultiFrameTrueColorSecondaryCaptureImageStorage

from octmonai.io.images.dicom import discreetly
from octmonai.io.writers.dicom import grey_frames, tomography_header
from octmonai.io.writers.dicom_parts import (
    OWN_SCHEME,
    Frame,
    code,
    decimals,
    derived_from,
    instances,
    new_series,
    own_scheme,
    pixel_data,
    pixel_format,
    referenced_series,
    source_image,
)
from octmonai.io.writers.volume import Volume, Write


def synthetic_values(
    path: Path, volume: Volume, sources: Sequence[Frame]
) -> AbstractContextManager[Write]:
    """Ophthalmic tomography. `sources` is empty if the intensity was not DICOM."""
    header = tomography_header(volume)
    how = code("SYNTHESIS", OWN_SCHEME, "SYNTHETIC contrast, estimated from intensity")
    if sources:
        with discreetly():
            for frame, source in zip(header.PerFrameFunctionalGroupsSequence, sources, strict=True):
                frame.DerivationImageSequence = derived_from(source, how)
            header.ReferencedSeriesSequence = referenced_series(sources)
        header.CodingSchemeIdentificationSequence = own_scheme()
    return grey_frames(path, volume, header)


@contextmanager
def synthetic_overlay(path: Path, volume: Volume, sources: Sequence[Frame]) -> Iterator[Write]:
    """A secondary capture, which any viewer shows, of 8-bit RGB pictures (depth, aline, 3)."""
    with pixel_data(path, _overlay_header(volume, sources)) as file:
        yield lambda picture: file.write(picture.tobytes())


@discreetly()
def _overlay_header(volume: Volume, sources: Sequence[Frame]) -> Any:
    facts, count = volume.facts, volume.shape[0]
    header = new_series(
        volume.identity,
        facts.description,
        SOPClassUID=MultiFrameTrueColorSecondaryCaptureImageStorage,
        Modality="OT",
        ImageType=["DERIVED", "SECONDARY"],
        ConversionType="SYN",
        DerivationDescription=facts.description,
        BurnedInAnnotation="NO",  # which asks only whether the pixels name the patient
        Laterality=facts.laterality,
        PatientOrientation=None,
        PlanarConfiguration=0,
        **pixel_format(volume.shape, 8, colours=3),
    )
    if count > 1:
        header.FrameIncrementPointer = "PageNumberVector"
        header.PageNumberVector = list(range(1, count + 1))
    _, depth, aline = facts.spacing_um
    if depth and aline:
        header.PixelSpacing = decimals(depth / 1000, aline / 1000)
    if sources:
        header.SourceImageSequence = [source_image(each) for each in instances(sources)]
        header.ReferencedSeriesSequence = referenced_series(sources)
    return header
