"""What every DICOM file that is written has in common: its patient, its sources, its pixels."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import octmonai
from octmonai.errors import InputError
from octmonai.io.atomic import atomic
from octmonai.io.images.dicom_header import discreetly, read_header
from octmonai.io.metadata import Identity, SourceFrame
from octmonai.io.overwriting import IMAGE

OWN_SCHEME = "99OCTMONAI"  # DICOM keeps names that start with 99 for private schemes
_UNKNOWN = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime"),
    *("StudyID", "AccessionNumber", "ReferringPhysicianName"),
)


class Frame(NamedTuple):
    """One B-scan of a DICOM file."""

    header: Any
    number: int  # from 1


def read_frames(sources: Sequence[SourceFrame]) -> list[Frame]:
    headers = {path: read_header(path) for path in dict.fromkeys(each.path for each in sources)}
    return [Frame(headers[each.path], each.number) for each in sources]


@discreetly()
def reference_fault(frames: Sequence[Frame]) -> str:
    """Why no result can refer to these frames, if none can."""
    seen: dict[str, str] = {}
    for header, _ in frames:
        path = header.filename
        for key in ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID"):
            if not header.get(key):
                return f"{path} has no {key}, so no result can refer to it. Export it again."
        if (first := seen.setdefault(header.SOPInstanceUID, path)) != path:
            return f"{path} and {first} are one DICOM image twice. Remove one."
    return ""


def frames_of(identity: Identity) -> list[Frame]:
    """The source of each B-scan, for a result that must refer to it."""
    frames = read_frames(identity.sources)
    if fault := reference_fault(frames):
        raise InputError(fault)
    return frames


def instances(frames: Iterable[Frame]) -> list[Any]:
    """The header of each file, once."""
    return list({frame.header.SOPInstanceUID: frame.header for frame in frames}.values())


def in_a_study(identity: Identity) -> Identity:
    """With a study, if it has none."""
    from pydicom.uid import generate_uid

    known, study = identity.attributes, generate_uid(None)
    if known.get("PatientID") and known.get("StudyDate"):  # so that one visit's scans stay together
        visit = [
            known.get(key, "") for key in ("PatientID", "PatientBirthDate", "StudyDate", "StudyID")
        ]
        study = generate_uid(entropy_srcs=visit)
    return replace(
        identity, attributes={"StudyInstanceUID": study} | {k: v for k, v in known.items() if v}
    )


def new_series(identity: Identity, description: str, **attributes: Any) -> Any:
    """The header of a new series' only image. What `identity` knows outranks `attributes`."""
    from pydicom.dataset import FileMetaDataset
    from pydicom.uid import ExplicitVRLittleEndian, generate_uid

    now = datetime.now()
    own = {
        "SpecificCharacterSet": "ISO_IR 192",
        "SOPInstanceUID": generate_uid(None),
        "SeriesInstanceUID": generate_uid(None),
        "SeriesNumber": 1,
        "InstanceNumber": 1,
        "SeriesDescription": long_string(f"octmonai: {description}"),
        "Manufacturer": "octmonai",
        "ManufacturerModelName": "octmonai",
        "DeviceSerialNumber": "none",
        "SoftwareVersions": octmonai.__version__,
        "ContentDate": f"{now:%Y%m%d}",
        "ContentTime": f"{now:%H%M%S}",
        "LossyImageCompression": "00",
    }
    with discreetly():
        header = item(
            **dict.fromkeys(_UNKNOWN) | own | attributes | in_a_study(identity).attributes
        )
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    return header


def pixel_format(shape: Sequence[int], bits: int, colours: int = 1) -> dict[str, Any]:
    return dict(zip(("NumberOfFrames", "Rows", "Columns"), shape, strict=True)) | {
        "SamplesPerPixel": colours,
        "PhotometricInterpretation": "MONOCHROME2" if colours == 1 else "RGB",
        "BitsAllocated": bits,
        "BitsStored": bits,
        "HighBit": bits - 1,
        "PixelRepresentation": 0,
    }


def dimensions(**groups: str) -> dict[str, Any]:
    """The attributes by which frames are sorted, each with the functional group that holds it."""
    from pydicom.uid import generate_uid

    named = {"DimensionOrganizationUID": generate_uid(None)}
    return {
        "DimensionOrganizationSequence": [item(**named)],
        "DimensionIndexSequence": [
            item(**named, DimensionIndexPointer=key, FunctionalGroupPointer=group)
            for key, group in groups.items()
        ],
    }


@contextmanager
def pixel_data(path: Path, header: Any) -> Iterator[BinaryIO]:
    """A file that has the header, and is ready for the frames' bytes."""
    pixels = header.NumberOfFrames * header.Rows * header.Columns
    size = (pixels * header.SamplesPerPixel * header.BitsAllocated + 7) // 8
    if size > 2**32 - 2 or max(header.Rows, header.Columns) >= 2**16:
        raise InputError(
            f"{path} would be over DICOM's limit of 4 GiB. Write .nii, or fewer B-scans."
        )
    with atomic(path, IMAGE) as target, target.open("wb") as file:
        with discreetly():
            header.save_as(file, enforce_file_format=True)
        # Pixel Data is the last element, so the frames can follow as they come.
        file.write(struct.pack("<HH2s2xI", 0x7FE0, 0x0010, b"OW", size + size % 2))
        yield file
        file.write(bytes(size % 2))


def source_image(header: Any, **attributes: Any) -> Any:
    """A reference to an image whose every pixel lies where the result's does."""
    purpose = code("121322", "DCM", "Source image for image processing operation")
    return _reference(
        header,
        PurposeOfReferenceCodeSequence=[purpose],
        SpatialLocationsPreserved="YES",
        **attributes,
    )


def derived_from(frame: Frame, how: Any) -> list[Any]:
    source = source_image(frame.header, ReferencedFrameNumber=frame.number)
    return [item(SourceImageSequence=[source], DerivationCodeSequence=[how])]


def referenced_series(frames: Sequence[Frame]) -> list[Any]:
    references = [_reference(header) for header in instances(frames)]
    series = frames[0].header.SeriesInstanceUID
    return [item(SeriesInstanceUID=series, ReferencedInstanceSequence=references)]


def _reference(header: Any, **attributes: Any) -> Any:
    return item(
        ReferencedSOPClassUID=header.SOPClassUID,
        ReferencedSOPInstanceUID=header.SOPInstanceUID,
        **attributes,
    )


def own_scheme() -> list[Any]:
    """Declares the private codes, which stand for what the standard has no code for."""
    return [
        item(
            CodingSchemeDesignator=OWN_SCHEME,
            CodingSchemeName="Private codes of octmonai",
            CodingSchemeResponsibleOrganization="octmonai",
        )
    ]


def item(**attributes: Any) -> Any:
    from pydicom import Dataset

    made = Dataset()
    for keyword, value in attributes.items():
        setattr(made, keyword, value)
    return made


def code(value: str, scheme: str, meaning: str) -> Any:
    return item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)


def decimals(*numbers: float) -> list[str]:
    return [f"{number + 0:.9g}" for number in numbers]


def long_string(text: str) -> str:
    """At most 64 bytes, and no backslash, which would make two values of it."""
    return text.replace("\\", "/").encode()[:64].decode(errors="ignore")
