"""Reading DICOM ophthalmic tomography."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import InputError, note, reading
from octmonai.io.images.dicom_geometry import lay_out, source_frame
from octmonai.io.images.dicom_header import (
    discreetly,
    functional_group,
    is_tomography,
    read_header,
)
from octmonai.io.images.file import DAMAGED, ImageFile, check_size, grey
from octmonai.io.metadata import Identity, ImageMetadata, IntensityScale, SourceFrame

PATTERN_CODES = {  # context group 4272
    "raster": "128280",
    "line": "128281",
    "radial": "128282",
    "cross": "128283",
    "circle": "128284",
    "concentric circle": "128285",
    "circle-raster": "128286",
    "circle-radial": "128287",
    "grid": "128288",
}
_CUBE = "128279"
_MAX_FRAMES = 2**16
_IDENTITY = (
    *("PatientName", "PatientID", "IssuerOfPatientID", "PatientBirthDate", "PatientSex"),
    *("StudyInstanceUID", "StudyDate", "StudyTime", "StudyID", "StudyDescription"),
    *("AccessionNumber", "ReferringPhysicianName", "BurnedInAnnotation"),
    *("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod"),
)


def open_dicom(path: Path) -> list[ImageFile]:
    """Each stack of frames in the file, in order of position."""
    with reading(path, DAMAGED, private=True), discreetly():
        header = read_header(path)
        if not is_tomography(header):
            raise InputError(f"{path} is DICOM, but no ophthalmic tomography. Give the OCT series.")
        check_size(path, header.Rows, header.Columns)
        if not 0 < (count := int(header.get("NumberOfFrames") or 1)) <= _MAX_FRAMES:
            raise InputError(
                f"{path} states {count} frames; the limit is {_MAX_FRAMES:,}. Export it again."
            )
        stacks: dict[str, list[SourceFrame]] = {}
        for index in range(count):
            frame = source_frame(path, header, index)
            stacks.setdefault(frame.stack, []).append(frame)
        if len(stacks) == count:  # some scanners make a stack of each B-scan
            stacks = {"": [frame for [frame] in stacks.values()]}
        return [_stack(path, header, frames) for frames in stacks.values()]


def as_volumes(files: Sequence[ImageFile]) -> list[list[ImageFile]]:
    """Files with one series key as volumes, each with its B-scans in order and accounted for."""
    acquisitions: dict[str, list[ImageFile]] = {}
    for file in files:
        acquisitions.setdefault(file.identity.acquisition, []).append(file)
    if any(len(each) == 1 for each in acquisitions.values()):  # then the number counts B-scans
        return [_volume(files)]
    return [_volume(each) for each in acquisitions.values()]


def as_measured(file: ImageFile) -> ImageFile:
    """If octmonai made this DICOM file from decibels or linear intensities, those again, as far
    as they lay between black and white. Any other file is returned as it is."""
    grey_levels = file.metadata.levels
    if file.format != "DICOM" or not grey_levels or grey_levels.scale != "display":
        return file
    with discreetly():
        own = ImageMetadata.parse(read_header(file.path).get("ImageComments"))
    if not (own and (levels := own.levels) and levels.range and levels.scale != "display"):
        return file
    return replace(
        file,
        read=lambda index: levels.from_picture(grey_levels.to_picture(file.read(index))),
        metadata=file.metadata.changed(levels=levels),
    )


def _stack(path: Path, header: Any, frames: list[SourceFrame]) -> ImageFile:
    frames, metadata, _ = lay_out(frames, _stated_facts(header, frames), header.Columns)
    known = {key: _text(header[key]) for key in _IDENTITY if header.get(key)}
    if acquired := _acquired(header):
        known["AcquisitionDateTime"] = acquired
    scan = header.get("AcquisitionNumber"), header.get("FrameOfReferenceUID"), frames[0].stack
    identity = Identity(known, tuple(frames), str(scan))
    shape = (len(frames), header.Rows, header.Columns)
    # A series may hold several scans. Only single frames, or parts marked so, belong together.
    whole = header.get("ConcatenationUID") or (len(frames) > 1 and (path, frames[0].stack))
    key = (
        header.get("SeriesInstanceUID") or path,
        whole,
        metadata.laterality,
        metadata.pattern,
        shape[1:],
    )
    read = _reader(path, header, frames)
    return ImageFile(path, "DICOM", shape, read, metadata, identity, (str(key), frames[0].instance))


def _reader(path: Path, header: Any, frames: list[SourceFrame]) -> Callable[[int], np.ndarray]:
    from octmonai.io.images.dicom_pixels import frame_decoder

    decode = frame_decoder(path, header.file_meta.TransferSyntaxUID)
    white, signed = 2**header.BitsStored - 1, header.PixelRepresentation
    inverted = header.PhotometricInterpretation == "MONOCHROME1"

    def read(index: int) -> np.ndarray:
        with reading(path, DAMAGED, private=True), discreetly():
            image = grey(decode(frames[index].number - 1), path)
        image = (image.astype(np.int32) + (white + 1) // 2).astype(np.uint16) if signed else image
        return white - image if inverted else image

    return read


def _volume(files: Sequence[ImageFile]) -> list[ImageFile]:
    first, owners = files[0], {}
    seen: dict[object, Path] = {}
    for file in files:
        for index, frame in enumerate(file.identity.sources):
            owners[frame] = file, index
            if (twin := seen.setdefault(frame._replace(path=Path()), file.path)) != file.path:
                raise InputError(f"{file.path} and {twin} are one DICOM image twice. Remove one.")
    frames, metadata, fault = lay_out(list(owners), first.metadata, first.shape[2])
    with discreetly():
        parts = read_header(first.path).get("InConcatenationTotalNumber") or 0
    if len(frames) > len(files) < parts:
        fault = f"only {len(files)} of the scan's {parts} files are given"
    if len(files) == 1:
        if fault:
            note(f"{first.path}: {fault}, so it is no whole, evenly spaced volume.")
        return [first]
    if fault:
        raise InputError(
            f"{first.path.parent}: {fault}. Give each file of one scan once, or export it again."
        )
    geometry = ("directions", "origin_mm", "pattern", "fundus_lines")
    shared = {key: getattr(metadata, key) for key in geometry}

    def bscan(frame: SourceFrame) -> ImageFile:
        file, index = owners[frame]
        spacing = (metadata.spacing_um[0], *file.metadata.spacing_um[1:])
        return replace(
            file,
            shape=(1, *file.shape[1:]),
            read=lambda _: file.read(index),
            metadata=file.metadata.model_copy(update=shared | {"spacing_um": spacing}),
            identity=replace(file.identity, sources=(frame,)),
        )

    return [bscan(frame) for frame in frames]


def _text(element: Any) -> str:
    return "\\".join(map(str, element.value)) if element.VM > 1 else str(element.value)


def _acquired(header: Any) -> str:
    """When the scan was made, from the first place that says."""
    content = functional_group(header, "FrameContentSequence")
    times = [header.get("AcquisitionDateTime"), content.get("FrameAcquisitionDateTime")]
    for kind in ("Acquisition", "Series", "Study", "Content"):
        if day := header.get(f"{kind}Date"):
            times.append(f"{day}{header.get(f'{kind}Time') or ''}")
    return str(next(filter(None, times), ""))


def _stated_facts(header: Any, frames: list[SourceFrame]) -> ImageMetadata:
    """All but what the frames' places show."""
    index = frames[0].number - 1
    metadata = ImageMetadata.parse(header.get("ImageComments")) or ImageMetadata()
    measures = functional_group(header, "PixelMeasuresSequence", index)
    step = 1000 * float(measures.get("SpacingBetweenSlices") or 0)
    if len(frames) > 1 and not step and not metadata.description:
        step = 1000 * float(measures.get("SliceThickness") or 0)
    if all(frame.spacing for frame in frames):
        # Circles and lines in one file differ in width, and then no one size is true.
        sizes = 1000 * np.array([frame.spacing for frame in frames]).T
        depth, aline = (
            float(size[0]) or None if np.allclose(size, size[0], rtol=0.01) else None
            for size in sizes
        )
        if depth or aline:
            metadata = metadata.changed(
                spacing_um=(round(step, 6) or metadata.spacing_um[0], depth, aline)
            )
    code = next((c.get("CodeValue") for c in header.get("ScanPatternTypeCodeSequence") or []), "")
    patterns = {value: name for name, value in PATTERN_CODES.items()} | {_CUBE: "raster"}
    sides = (
        functional_group(header, "FrameAnatomySequence", index).get("FrameLaterality"),
        header.get("ImageLaterality"),
        header.get("Laterality"),
    )
    return metadata.changed(
        levels=IntensityScale(scale="display", range=(0, 2**header.BitsStored - 1)),
        laterality=next((side for side in sides if side in ("L", "R")), None),
        pattern=patterns.get(code, metadata.pattern),
    )
