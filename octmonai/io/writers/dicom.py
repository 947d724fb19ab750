"""DICOM ophthalmic tomography: one derived multi-frame image, in the source's study."""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

import octmonai
from octmonai.errors import InputError, note
from octmonai.io.atomic import atomic
from octmonai.io.images.dicom import OPHTHALMIC_TOMOGRAPHY, PATTERN_CODES, discreetly
from octmonai.io.writers.volume import Volume, Write

_UNKNOWN = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime"),
    *("StudyID", "AccessionNumber", "ReferringPhysicianName", "PositionReferenceIndicator"),
    *("AxialLengthOfTheEye", "HorizontalFieldOfView", "EmmetropicMagnification"),
    *("IntraOcularPressure", "PupilDilated", "RefractiveStateSequence"),
    *("AcquisitionContextSequence", "LightPathFilterTypeStackCodeSequence"),
)


@contextmanager
def ophthalmic_tomography(path: Path, volume: Volume) -> Iterator[Write]:
    dtype = np.uint8 if volume.dtype == np.uint8 else np.uint16
    shape = (volume.shape[0], len(range(volume.shape[1])[volume.shown]), volume.shape[2])
    size = math.prod(shape) * dtype().itemsize
    if size > 2**32 - 2 or max(shape[1:]) >= 2**16:
        raise InputError(
            f"{path} would be over DICOM's limit of 4 GiB. Write .nii, or fewer B-scans."
        )
    if volume.facts.laterality is None:
        note("The eye is not known, so the DICOM frames say U and its image B. Give --laterality.")
    with atomic(path) as target, target.open("wb") as file:
        with discreetly():
            _header(volume, shape, 8 * dtype().itemsize).save_as(file, enforce_file_format=True)
        # Pixel Data is the last element, so the frames can follow as they come.
        file.write(struct.pack("<HH2s2xI", 0x7FE0, 0x0010, b"OW", size + size % 2))
        yield lambda image: file.write(
            volume.grey_levels(image, dtype).astype(f"<u{dtype().itemsize}").tobytes()
        )
        file.write(bytes(size % 2))


def _header(volume: Volume, shape: tuple[int, int, int], bits: int) -> Any:
    from pydicom.dataset import FileMetaDataset
    from pydicom.uid import ExplicitVRLittleEndian, generate_uid

    now, facts, organisation = datetime.now(), volume.facts, generate_uid(None)
    attributes: dict[str, Any] = dict.fromkeys(_UNKNOWN) | {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPClassUID": OPHTHALMIC_TOMOGRAPHY,
        "Modality": "OPT",
        "ImageType": ["DERIVED", "SECONDARY"],
        "SeriesDescription": f"octmonai: {facts.description.removeprefix('dBFS, ')}"[:64],
        "ImageComments": volume.picture_facts(),
        "Manufacturer": "octmonai",
        "ManufacturerModelName": "octmonai",
        "DeviceSerialNumber": "none",
        "SoftwareVersions": octmonai.__version__,
        "ContentDate": f"{now:%Y%m%d}",
        "ContentTime": f"{now:%H%M%S}",
        "AcquisitionDateTime": f"{now:%Y%m%d%H%M%S}",  # required, and replaced below where known
        "ImageLaterality": facts.laterality or "B",  # which allows no unknown
        "AnatomicRegionSequence": [_code("81745001", "SCT", "Eye")],
        "AcquisitionDeviceTypeCodeSequence": [
            _code("392012008", "SCT", "Optical Coherence Tomography Scanner")
        ],
        "DetectorType": "INT",
        "BurnedInAnnotation": "NO",
        "LossyImageCompression": "00",
        "PhotometricInterpretation": "MONOCHROME2",
        "PresentationLUTShape": "IDENTITY",
        "DimensionOrganizationSequence": [_item(DimensionOrganizationUID=organisation)],
        "DimensionIndexSequence": [
            _item(
                DimensionOrganizationUID=organisation,
                DimensionIndexPointer="InStackPositionNumber",
                FunctionalGroupPointer="FrameContentSequence",
            )
        ],
    }
    attributes |= dict(zip(("NumberOfFrames", "Rows", "Columns"), shape, strict=True))
    attributes |= {
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": 0,
    }
    attributes |= dict.fromkeys(
        ("SeriesNumber", "InstanceNumber", "AcquisitionNumber", "SamplesPerPixel"), 1
    )
    # The standard fixes these three for an image that is not split up.
    attributes |= {
        "ConcatenationFrameOffsetNumber": 0,
        "InConcatenationNumber": 1,
        "InConcatenationTotalNumber": 1,
    }
    for key in ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID", "FrameOfReferenceUID"):
        attributes[key] = generate_uid(None)
    known = volume.identity.attributes
    if known.get("PatientID") and known.get("StudyDate"):  # so that one visit's scans stay together
        visit = [
            known.get(key, "") for key in ("PatientID", "PatientBirthDate", "StudyDate", "StudyID")
        ]
        attributes["StudyInstanceUID"] = generate_uid(entropy_srcs=visit)
    if facts.pattern:
        meaning = f"{facts.pattern.capitalize()} B-scan pattern"
        attributes["ScanPatternTypeCodeSequence"] = [
            _code(PATTERN_CODES[facts.pattern], "DCM", meaning)
        ]
    attributes |= {key: value for key, value in volume.identity.attributes.items() if value}

    header = _item(**attributes, **_functional_groups(volume))
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return header


def _functional_groups(volume: Volume) -> dict[str, Any]:
    facts = volume.facts
    (step, depth, aline), (across, down, along) = facts.spacing_um, facts.directions
    measures = _item()
    if depth and aline:
        measures.PixelSpacing = _decimals(depth / 1000, aline / 1000)
    if step:
        measures.SliceThickness = measures.SpacingBetweenSlices = _decimals(step / 1000)[0]
    anatomy = _item(
        FrameLaterality=facts.laterality or "U",
        AnatomicRegionSequence=[_code("81745001", "SCT", "Eye")],
    )
    shared = _item(
        PixelMeasuresSequence=[measures],
        FrameAnatomySequence=[anatomy],
        PlaneOrientationSequence=[_item(ImageOrientationPatient=_decimals(*along, *down))],
    )
    frames = []
    for number in range(1, volume.shape[0] + 1):
        position = facts.origin_mm + np.multiply(across, (number - 1) * (step or 0) / 1000)
        content = _item(StackID="1", InStackPositionNumber=number, DimensionIndexValues=number)
        place = _item(ImagePositionPatient=_decimals(*position))
        frames.append(_item(FrameContentSequence=[content], PlanePositionSequence=[place]))
    return {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}


def _item(**attributes: Any) -> Any:
    from pydicom import Dataset

    item = Dataset()
    for keyword, value in attributes.items():
        setattr(item, keyword, value)
    return item


def _code(value: str, scheme: str, meaning: str) -> Any:
    return _item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)


def _decimals(*numbers: float) -> list[str]:
    return [f"{number + 0:.9g}" for number in numbers]
