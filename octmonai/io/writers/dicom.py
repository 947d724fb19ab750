"""DICOM ophthalmic tomography: one derived multi-frame image, in the source's study."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import note
from octmonai.io.images.dicom import OPHTHALMIC_TOMOGRAPHY, PATTERN_CODES, discreetly
from octmonai.io.writers.dicom_parts import (
    code,
    decimals,
    dimensions,
    item,
    new_series,
    pixel_data,
    pixel_format,
)
from octmonai.io.writers.volume import Volume, Write

_UNKNOWN = (
    *("PositionReferenceIndicator", "AxialLengthOfTheEye", "HorizontalFieldOfView"),
    *("EmmetropicMagnification", "IntraOcularPressure", "PupilDilated", "RefractiveStateSequence"),
    *("AcquisitionContextSequence", "LightPathFilterTypeStackCodeSequence"),
)


@contextmanager
def ophthalmic_tomography(path: Path, volume: Volume) -> Iterator[Write]:
    with grey_frames(path, volume, tomography_header(volume)) as write:
        if volume.facts.laterality is None:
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
def tomography_header(volume: Volume) -> Any:
    from pydicom.uid import generate_uid

    facts = volume.facts
    shape = (volume.shape[0], len(range(volume.shape[1])[volume.shown]), volume.shape[2])
    attributes: dict[str, Any] = dict.fromkeys(_UNKNOWN) | {
        "SOPClassUID": OPHTHALMIC_TOMOGRAPHY,
        "Modality": "OPT",
        "ImageType": ["DERIVED", "SECONDARY"],
        "ImageComments": volume.picture_facts(),
        "FrameOfReferenceUID": generate_uid(None),
        "AcquisitionNumber": 1,
        "AcquisitionDateTime": f"{datetime.now():%Y%m%d%H%M%S}",  # required, even if unknown
        "ImageLaterality": facts.laterality or "B",  # which allows no unknown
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
    if facts.pattern:
        meaning = f"{facts.pattern.capitalize()} B-scan pattern"
        attributes["ScanPatternTypeCodeSequence"] = [
            code(PATTERN_CODES[facts.pattern], "DCM", meaning)
        ]
    return new_series(
        volume.identity,
        facts.description.removeprefix("dBFS, "),
        **attributes,
        **pixel_format(shape, 8 if volume.dtype == np.uint8 else 16),
        **dimensions(InStackPositionNumber="FrameContentSequence"),
        **_functional_groups(volume),
    )


def _functional_groups(volume: Volume) -> dict[str, Any]:
    facts = volume.facts
    (step, depth, aline), (across, down, along) = facts.spacing_um, facts.directions
    measures = item()
    if depth and aline:
        measures.PixelSpacing = decimals(depth / 1000, aline / 1000)
    if step:
        measures.SliceThickness = measures.SpacingBetweenSlices = decimals(step / 1000)[0]
    anatomy = item(
        FrameLaterality=facts.laterality or "U",
        AnatomicRegionSequence=[code("81745001", "SCT", "Eye")],
    )
    shared = item(
        PixelMeasuresSequence=[measures],
        FrameAnatomySequence=[anatomy],
        PlaneOrientationSequence=[item(ImageOrientationPatient=decimals(*along, *down))],
    )
    frames = []
    for number in range(1, volume.shape[0] + 1):
        position = facts.origin_mm + np.multiply(across, (number - 1) * (step or 0) / 1000)
        content = item(StackID="1", InStackPositionNumber=number, DimensionIndexValues=number)
        place = item(ImagePositionPatient=decimals(*position))
        frames.append(item(FrameContentSequence=[content], PlanePositionSequence=[place]))
    return {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
