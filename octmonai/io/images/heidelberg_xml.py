"""Heidelberg's XML export: one file that describes each series, and a picture for each B-scan."""

from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

import numpy as np

from octmonai.errors import InputError, reading
from octmonai.io.images.arrays import open_tiff
from octmonai.io.images.file import DAMAGED, ImageFile
from octmonai.io.images.heidelberg import line_pattern, within_image
from octmonai.io.images.pictures import open_picture
from octmonai.io.metadata import Identity, ImageMetadata, from_fundus_lines

MAGIC, _MOST_BYTES = b"<HEDX", 2**28
_CONTEXT = "OphthalmicAcquisitionContext"


def open_xml(path: Path) -> list[ImageFile]:
    with reading(path, DAMAGED, private=True):
        patients = _parsed(path).iter("Patient")
        listed = ((patient, series) for patient in patients for series in patient.iter("Series"))
        found = [
            _series(path, patient, series, images, number)
            for number, (patient, series) in enumerate(listed)
            if (images := series.findall("Image/ImageType[Type='OCT']/.."))
        ]
    if not found:
        raise InputError(f"{path} holds no OCT B-scans. Export it again.")
    return found


def pictures_of(path: Path) -> set[Path]:
    """The files that belong to an export, as far as it can be read."""
    try:
        return {_beside(path, url.text or "") for url in _parsed(path).iter("ExamURL")}
    except (ValueError, ElementTree.ParseError):  # it is reported when its turn comes
        return set()


def _parsed(path: Path) -> ElementTree.Element:
    if path.stat().st_size > _MOST_BYTES:
        raise ValueError("it is over 256 MiB")
    return ElementTree.parse(path).getroot()


def _beside(path: Path, url: str) -> Path:
    """Only the name counts: the rest is the place to which it was once exported."""
    return path.parent / PureWindowsPath(url).name


def _series(
    path: Path,
    patient: ElementTree.Element,
    series: ElementTree.Element,
    images: list[ElementTree.Element],
    number: int,
) -> ImageFile:
    def stated(image: ElementTree.Element, key: str) -> float:
        return float(image.findtext(f"{_CONTEXT}/{key}") or 0)

    files = [_beside(path, image.findtext("ImageData/ExamURL") or "") for image in images]
    if missing := [file for file in files if not file.is_file()]:
        raise InputError(f"{path} needs {missing[0].name} beside it. Copy the whole export.")
    ends = [f"{end}/Coord/{axis}" for end in ("Start", "End") for axis in "XY"]
    lines = np.array([[stated(image, key) for key in ends] for image in images])
    circles = sum(image.find(f"{_CONTEXT}/End") is None for image in images)
    first = _picture(files[0])
    shape = (len(files), *first.shape[1:])
    pattern, step_mm = line_pattern(lines)
    if circles:
        pattern, step_mm = "circle" if circles == len(images) else "circle-radial", 0
    aline_mm = stated(images[0], "ScaleX") * (pattern != "circle-radial")
    metadata = ImageMetadata().changed(
        levels=first.metadata.levels,
        spacing_um=[1000 * mm or None for mm in (step_mm, stated(images[0], "ScaleY"), aline_mm)],
        laterality={"R": "R", "L": "L"}.get(series.findtext("Laterality") or ""),
        pattern=pattern,
        **{} if circles else from_fundus_lines(lines),
    )
    name = "^".join(patient.findtext(key) or "" for key in ("LastName", "FirstNames"))
    person = Identity({"PatientName": name, "PatientID": patient.findtext("PatientID") or ""})

    def read(index: int) -> np.ndarray:
        if (picture := _picture(files[index])).shape != first.shape:
            raise InputError(f"{files[index]} differs in size from {files[0]}. {DAMAGED}")
        return picture.read(0)

    def stored(index: int) -> np.ndarray:
        rows = np.full((2, shape[2]), np.nan)
        for row, layer in zip(rows, ("ILM", "BM"), strict=True):
            if text := images[index].findtext(f".//SegLine[Name='{layer}']/Array"):
                with reading(path, DAMAGED, private=True):
                    row[:] = np.array(text.split(), float)
        return within_image(rows, shape[1])

    key, own = (f"{path} {number}", 0), None if series.find(".//SegLine") is None else stored
    return ImageFile(path, "Heidelberg XML", shape, read, metadata, person, key, lines=own)


def _picture(path: Path) -> ImageFile:
    return (open_tiff if path.suffix.lower().startswith(".tif") else open_picture)(path)[0]
