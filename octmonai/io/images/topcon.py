"""Topcon `.fda` and `.fds` files: a header, then named chunks."""

import io
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from octmonai.errors import InputError, reading
from octmonai.io.images.file import DAMAGED, ImageFile, check_size, whole_range
from octmonai.io.metadata import DOWNWARD, Identity, ImageMetadata

MAGIC, _HEADER_BYTES = b"FOCT", 15
_PATTERNS = {0: "line", 2: "raster", 3: "radial", 4: "cross"}
# Of each chunk that can hold the B-scans: its header, to scan mode, A-lines, depths and B-scans.
_VOLUMES = {
    "@IMG_JPEG": struct.Struct("<B8x3I4x"),
    "@IMG_SCAN_03": struct.Struct("<B2I4xI5x"),
    "@IMG_SCAN_02": struct.Struct("<B2I4xI13x"),
    "@IMG_MOT_COMP_03": struct.Struct("<B2I4xI5x"),
}
_SIZES = {"@PARAM_SCAN_04": "<12x3d", "@PARAM_SCAN_02": "<21x3d"}  # width and length mm, depth µm
_CONTOUR = struct.Struct("<20s2x2I4x")
_CONTOURS = (("MULTILAYERS_1", "MULTILAYERS_7"), ("RETINA_1", "RETINA_4"))  # ILM and BM

Chunks = dict[str, list[tuple[int, int]]]  # by name, each one's start and size


def open_topcon(path: Path) -> list[ImageFile]:
    with reading(path, DAMAGED, private=True), path.open("rb") as file:
        chunks = _chunks(file)

        def fields(name: str, form: str) -> Any:
            file.seek(chunks[name][0][0])
            return struct.unpack(form, file.read(struct.calcsize(form)))

        if not (kind := next((name for name in _VOLUMES if name in chunks), None)):
            raise InputError(f"{path} holds no B-scans that are read. Export them as DICOM.")
        mode, alines, depths, count = fields(kind, _VOLUMES[kind].format)
        check_size(path, depths, alines)
        parts = _bscans(file, kind, *chunks[kind][0], count, 2 * depths * alines)
        sizes = next((fields(name, form) for name, form in _SIZES.items() if name in chunks), None)
        width_mm, length_mm, depth_um = sizes or (0, 0, 0)
        eye = next((fields(name, "B")[0] for name in chunks if "CAPTURE_INFO" in name), None)
        step = 1000 * length_mm / count if mode == 2 and count > 1 else 0
        metadata = ImageMetadata().changed(
            levels=whole_range(np.dtype("u1")) if kind == "@IMG_JPEG" else None,
            spacing_um=(step or None, depth_um or None, 1000 * width_mm / alines or None),
            laterality={0: "R", 1: "L"}.get(eye),  # type: ignore[arg-type]
            pattern=_PATTERNS.get(mode),
            directions=DOWNWARD,
        )
        person = {}
        if "@PATIENT_INFO_02" in chunks:
            number, first, last = map(_text, fields("@PATIENT_INFO_02", "32s32s32s"))
            person = {"PatientID": number, "PatientName": f"{last}^{first}"}
        contours = _contours(file, chunks, count, alines)

    def read(index: int) -> np.ndarray:
        from PIL import Image

        with reading(path, DAMAGED, private=True):
            data = np.fromfile(path, "u1", parts[index][1], offset=parts[index][0])
            if kind != "@IMG_JPEG":
                return data.view("<u2").reshape(depths, alines)
            with Image.open(io.BytesIO(data), formats=["JPEG2000", "JPEG"]) as picture:
                if picture.size != (alines, depths):
                    raise ValueError("a B-scan has the wrong size")
                return np.asarray(picture.convert("L"))

    def lines(index: int) -> np.ndarray:
        places = (last - 2 * alines * index for last in contours)
        heights = np.array([np.fromfile(path, "<u2", alines, offset=at) for at in places])
        return np.where((heights > 0) & (heights <= depths), depths - heights.astype(float), np.nan)

    shape, name = (count, depths, alines), f"Topcon {path.suffix.lower()}"
    stored = lines if contours else None
    return [ImageFile(path, name, shape, read, metadata, Identity(person), lines=stored)]


def _chunks(file: BinaryIO) -> Chunks:
    chunks: Chunks = {}
    if not file.read(_HEADER_BYTES).startswith(MAGIC):
        raise ValueError("it has no Topcon header")
    while length := file.read(1)[0]:  # a zero ends the file
        name, size = struct.unpack(f"<{length}sI", file.read(length + 4))
        chunks.setdefault(_text(name), []).append((file.tell(), size))
        file.seek(size, 1)
    return chunks


def _bscans(
    file: BinaryIO, kind: str, start: int, size: int, count: int, raw_bytes: int
) -> list[tuple[int, int]]:
    """Each one's start and size. A compressed one is preceded by its size."""
    parts, place = [], start + _VOLUMES[kind].size
    for _ in range(count):
        length = raw_bytes
        if kind == "@IMG_JPEG":
            file.seek(place)
            place, length = place + 4, int.from_bytes(file.read(4), "little")
        parts.append((place, length))
        if (place := place + length) > start + size:
            raise ValueError("its B-scans are cut off")
    if not parts:
        raise ValueError("it has no B-scans")
    return parts


def _contours(file: BinaryIO, chunks: Chunks, count: int, alines: int) -> list[int]:
    """Where the first B-scan's ILM and BM lie. Contours run from the last B-scan to the first, and
    count from the picture's bottom."""
    last = {}
    for start, size in chunks.get("@CONTOUR_INFO", []):
        file.seek(start)
        name, width, rows = _CONTOUR.unpack(file.read(_CONTOUR.size))
        if width == alines and count <= rows <= (size - _CONTOUR.size) // (2 * width):
            last[_text(name)] = start + _CONTOUR.size + 2 * width * (rows - 1)
    return next(([last[n] for n in pair] for pair in _CONTOURS if set(pair) <= set(last)), [])


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("latin-1")
