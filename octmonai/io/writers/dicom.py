"""DICOM ophthalmic tomography: one derived multi-frame image, in the source's study."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import note
from octmonai.io.images.dicom import PATTERN_CODES
from octmonai.io.images.dicom_header import OPHTHALMIC_TOMOGRAPHY, discreetly
from octmonai.io.writers.dicom_parts import (
    OWN_SCHEME,
    Frame,
    code,
    decimals,
    derived_from,
    dimensions,
    item,
    new_series,
    own_scheme,
    pixel_data,
    pixel_format,
    read_frames,
    reference_fault,
    referenced_series,
)
from octmonai.io.writers.dicom_places import (
    ORIENTATION,
    Groups,
    computed_planes,
    on_photograph,
    pop_common,
    source_planes,
)
from octmonai.io.writers.volume import Volume, Write

_UNKNOWN = (
    *("PositionReferenceIndicator", "AxialLengthOfTheEye", "HorizontalFieldOfView"),
    *("EmmetropicMagnification", "IntraOcularPressure", "PupilDilated", "RefractiveStateSequence"),
    *("AcquisitionContextSequence", "LightPathFilterTypeStackCodeSequence"),
)


@contextmanager
def ophthalmic_tomography(path: Path, volume: Volume) -> Iterator[Write]:
    how = code("PROCESSING", OWN_SCHEME, "Converted or processed by octmonai")
    with grey_frames(path, volume, tomography_header(volume, how)) as write:
        if volume.metadata.laterality is None:
            note(
                "The eye is not known, so the DICOM frames say U and its image B. "
                "Give --laterality."
            )
        yield write


@contextmanager
def grey_frames(path: Path, volume: Volume, header: Any) -> Iterator[Write]:
    dtype = np.dtype(f"<u{header.BitsAllocated // 8}")
    with pixel_data(path, header) as file:
        yield lambda image: file.write(
            np.ascontiguousarray(volume.grey_levels(image, dtype.type), dtype).data
        )


@discreetly()
def tomography_header(volume: Volume, how: Any) -> Any:
    """`how` is the code for the way in which it was derived from a DICOM source."""
    from pydicom.uid import generate_uid

    metadata, known = volume.metadata, volume.identity.attributes
    sources = read_frames(volume.identity.sources)
    planes = source_planes(volume, sources)
    space = planes and sources[0].header.get("FrameOfReferenceUID")
    frames = planes or computed_planes(volume)
    visit = known.get("StudyDate") and known["StudyDate"] + known.get("StudyTime", "")
    shape = (volume.shape[0], len(range(volume.shape[1])[volume.shown]), volume.shape[2])
    attributes: dict[str, Any] = dict.fromkeys(_UNKNOWN) | {
        "SOPClassUID": OPHTHALMIC_TOMOGRAPHY,
        "Modality": "OPT",
        "ImageType": ["DERIVED", "SECONDARY"],
        "ImageComments": volume.picture_metadata(),
        "FrameOfReferenceUID": space or generate_uid(None),
        "AcquisitionNumber": 1,
        "AcquisitionDateTime": visit
        or f"{datetime.now():%Y%m%d%H%M%S}",  # required, even if unknown
        "ImageLaterality": metadata.laterality or "B",  # which allows no unknown
        "AnatomicRegionSequence": [code("81745001", "SCT", "Eye")],
        "AcquisitionDeviceTypeCodeSequence": [
            code("392012008", "SCT", "Optical Coherence Tomography Scanner")
        ],
        "DetectorType": "INT",
        "BurnedInAnnotation": "NO",
        "PresentationLUTShape": "IDENTITY",
        # The standard fixes these three for an image that is not split up.
        "ConcatenationFrameOffsetNumber": 0,
        "InConcatenationNumber": 1,
        "InConcatenationTotalNumber": 1,
    }
    if metadata.pattern:
        meaning = f"{metadata.pattern.capitalize()} B-scan pattern"
        attributes["ScanPatternTypeCodeSequence"] = [
            code(PATTERN_CODES[metadata.pattern], "DCM", meaning)
        ]
    if sources and not reference_fault(sources):
        attributes["ReferencedSeriesSequence"] = referenced_series(sources)
        attributes["CodingSchemeIdentificationSequence"] = own_scheme()
        for frame, source in zip(frames, sources, strict=True):
            frame["DerivationImageSequence"] = derived_from(source, how)
    return new_series(
        volume.identity,
        metadata.description.removeprefix("dBFS, "),
        **attributes,
        **pixel_format(shape, 8 if volume.dtype == np.uint8 else 16),
        **dimensions(InStackPositionNumber="FrameContentSequence"),
        **_functional_groups(volume, frames, sources),
    )


def _functional_groups(volume: Volume, frames: list[Groups], sources: Sequence[Frame]) -> Groups:
    metadata = volume.metadata
    step, depth, aline = metadata.spacing_um
    spacings = [each.spacing for each in volume.identity.sources]
    if depth and aline:
        spacings = [(depth / 1000, aline / 1000)] * len(frames)
    for index, frame in enumerate(frames):
        measures = item()
        if spacings and all(spacings):
            measures.PixelSpacing = decimals(*spacings[index])
        if step and metadata.pattern in (None, "raster", "line"):
            measures.SliceThickness = measures.SpacingBetweenSlices = decimals(step / 1000)[0]
        content = item(StackID="1", InStackPositionNumber=index + 1, DimensionIndexValues=index + 1)
        frame |= {"PixelMeasuresSequence": [measures], "FrameContentSequence": [content]}
        frame |= on_photograph(sources[index]) if sources else {}
    anatomy = item(
        FrameLaterality=metadata.laterality or "U",
        AnatomicRegionSequence=[code("81745001", "SCT", "Eye")],
    )
    shared = {"FrameAnatomySequence": [anatomy]}
    for name in ("PixelMeasuresSequence", ORIENTATION, "ReferencedImageSequence"):
        shared |= pop_common(frames, name)
    return {
        "SharedFunctionalGroupsSequence": [item(**shared)],
        "PerFrameFunctionalGroupsSequence": [item(**frame) for frame in frames],
    }
