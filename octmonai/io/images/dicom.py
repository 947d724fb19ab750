"""Reading DICOM ophthalmic tomography."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import InputError, reading
from octmonai.io.facts import Facts, Identity, Levels
from octmonai.io.images.file import DAMAGED, ImageFile, grey

OPHTHALMIC_TOMOGRAPHY = "1.2.840.10008.5.1.4.1.1.77.1.5.4"
PATTERN_CODES = {"raster": "128280", "line": "128281", "radial": "128282", "circle": "128284"}
_CUBE = "128279"
_IDENTITY = (
    *("PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex"),
    *("StudyInstanceUID", "StudyDate", "StudyTime", "StudyID", "StudyDescription"),
    *("AccessionNumber", "ReferringPhysicianName", "AcquisitionDateTime", "BurnedInAnnotation"),
    *("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod"),
)


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


@contextmanager
def discreetly() -> Iterator[None]:
    """The libraries quote any value that they dislike, and that may be a patient's name."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("pydicom", "highdicom"))}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def read_header(path: Path) -> Any:
    import pydicom

    with reading(path, DAMAGED, private=True), discreetly():
        return pydicom.dcmread(path, stop_before_pixels=True)


def is_tomography(header: Any) -> bool:
    return header.get("SOPClassUID") == OPHTHALMIC_TOMOGRAPHY or header.get("Modality") == "OPT"


def open_dicom(path: Path) -> list[ImageFile]:
    import pydicom.pixels

    with reading(path, DAMAGED, private=True), discreetly():
        header = read_header(path)
        if not is_tomography(header):
            raise InputError(f"{path} is DICOM, but no ophthalmic tomography. Give the OCT series.")
        shape = (int(header.get("NumberOfFrames") or 1), header.Rows, header.Columns)
        white = 2**header.BitsStored - 1
        facts = _facts(header).changed(levels=Levels(scale="display", range=(0, white)))
        frames = header.get("PerFrameFunctionalGroupsSequence") or []
        places = [
            f.PlanePositionSequence[0] for f in frames[:2] if f.get("PlanePositionSequence")
        ] or [header]
        positions = [tuple(map(float, p.get("ImagePositionPatient") or ())) for p in places]
        facts = facts.changed(origin_mm=positions[0] or (0, 0, 0))
        if len(positions) == 2 and all(positions):
            facts = facts.stepping(np.subtract(positions[1], positions[0]))
        known = {key: _text(header[key]) for key in _IDENTITY if header.get(key)}
        identity = Identity(known)
        series = str(header.get("SeriesInstanceUID", path)), int(header.get("InstanceNumber") or 0)
        inverted = header.PhotometricInterpretation == "MONOCHROME1"
        signed = header.PixelRepresentation

    def read(index: int) -> np.ndarray:
        with (
            reading(path, f"{DAMAGED} If it is compressed, try without.", private=True),
            discreetly(),
        ):
            image = grey(pydicom.pixels.pixel_array(path, index=index), path)
        image = (image.astype(np.int32) + (white + 1) // 2).astype(np.uint16) if signed else image
        return white - image if inverted else image

    return [ImageFile(path, "DICOM", shape, read, facts, identity, series)]


def as_measured(file: ImageFile) -> ImageFile:
    """If octmonai made this DICOM file from decibels or linear intensities, those again, as far
    as they lay between black and white. Any other file is returned as it is."""
    grey_levels = file.facts.levels
    if file.format != "DICOM" or not grey_levels or grey_levels.scale != "display":
        return file
    with discreetly():
        own = Facts.parse(read_header(file.path).get("ImageComments"))
    if not (own and (levels := own.levels) and levels.range and levels.scale != "display"):
        return file
    return replace(
        file,
        read=lambda index: levels.from_picture(grey_levels.to_picture(file.read(index))),
        facts=file.facts.changed(levels=levels),
    )


def _text(element: Any) -> str:
    return "\\".join(map(str, element.value)) if element.VM > 1 else str(element.value)


def functional_group(header: Any, name: str, frame: int = 0) -> Any:
    """A frame's own item, or else the one that all frames share, or else the header itself."""
    frames = header.get("PerFrameFunctionalGroupsSequence") or []
    owners = [*frames[frame : frame + 1], *(header.get("SharedFunctionalGroupsSequence") or [])]
    return next((owner[name][0] for owner in owners if owner.get(name)), header)


def _facts(header: Any) -> Facts:
    frames = header.get("PerFrameFunctionalGroupsSequence") or []
    group = partial(functional_group, header)
    measures = group("PixelMeasuresSequence")
    facts = Facts.parse(header.get("ImageComments")) or Facts()
    depth, aline = (1000 * float(size) or None for size in measures.get("PixelSpacing") or (0, 0))
    step = 1000 * float(measures.get("SpacingBetweenSlices") or 0)
    if cosines := group("PlaneOrientationSequence").get("ImageOrientationPatient"):
        along, down = np.reshape(np.array(cosines, float), (2, 3))
        across = np.cross(along, down)
        if facts.description:  # one of ours, which knows the way even with no step to show it
            across *= np.sign(across @ facts.directions[0]) or 1
        facts = facts.changed(directions=((across + 0).tolist(), down.tolist(), along.tolist()))
    if len(frames) > 1 and not step and not facts.description:
        step = 1000 * float(measures.get("SliceThickness") or 0)
    code = next((item.CodeValue for item in header.get("ScanPatternTypeCodeSequence") or []), None)
    patterns = {value: name for name, value in PATTERN_CODES.items()} | {_CUBE: "raster"}
    sides = (
        group("FrameAnatomySequence").get("FrameLaterality"),
        header.get("ImageLaterality"),
        header.get("Laterality"),
    )
    if depth and aline:
        facts = facts.changed(spacing_um=(round(step, 6) or facts.spacing_um[0], depth, aline))
    return facts.changed(
        laterality=next((side for side in sides if side in ("L", "R")), None),
        pattern=patterns.get(code or "", facts.pattern),
    )
