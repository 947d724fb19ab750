"""Heidelberg `.e2e` exports: a chain of directories whose entries point at typed items.

eyepy reads these too, but reverses the bits of each pixel's mantissa and passes over lost items.
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from octmonai.errors import InputError, reading
from octmonai.io.images.file import DAMAGED, ImageFile
from octmonai.io.images.heidelberg import LINEAR, line_pattern, within_image, without_fill
from octmonai.io.metadata import (
    STANDARD_EYE_MM,
    Identity,
    ImageMetadata,
    from_fundus_lines,
    um_per_degree,
)

_PREFIX, _PREFIX_BYTES = b"E2EMultipleVolumeFile", 64
_DIRECTORY, _ENTRY = struct.Struct("<12s24x3I4x"), struct.Struct("<4I4i2H2I")
_VERSION_BYTES, _ITEM_HEAD_BYTES = 36, 60
_PATIENT, _EYE, _PATTERN, _GEOMETRY, _LAYER, _IMAGE = 9, 11, 9006, 10004, 10019, 2**30


class _Item(NamedTuple):
    start: int
    size: int
    series: tuple[int, int, int]  # patient, study, series
    bscan: int
    is_oct: bool  # an image may also be the fundus photograph
    kind: int


class _Geometry(NamedTuple):
    line: tuple[float, ...]  # in degrees on the fundus: start x, start y, end x, end y
    depth_mm: float
    bscans: int  # in the series
    number: int


def open_e2e(path: Path) -> list[ImageFile]:
    with reading(path, DAMAGED, private=True), path.open("rb") as file:
        series: dict[tuple[int, int, int], list[_Item]] = defaultdict(list)
        people = {}
        for item in _items(file):
            series[item.series].append(item)
            if item.kind == _PATIENT:
                people[item.series[0]] = _person(_content(file, item))
        found = [
            _series(path, file, items, people.get(key[0], {}))
            for key, items in series.items()
            if any(item.kind == _IMAGE and item.is_oct for item in items)
        ]
    if not found:
        raise InputError(f"{path} holds no OCT B-scans, or is cut off. Export it again.")
    return found


def intensities(words: np.ndarray) -> np.ndarray:
    """Each word has six bits of exponent and ten of mantissa.

    >>> f"{intensities(np.array([54466]))[0]:.8f}"
    '0.00116158'
    """
    return _intensity_table()[words]


@cache
def _intensity_table() -> np.ndarray:
    words = np.arange(2**16)
    return without_fill((1024 + (words & 1023)) * 2.0 ** ((words >> 10) - 73))


def _items(file: BinaryIO) -> Iterator[_Item]:
    shift = _PREFIX_BYTES * (file.read(len(_PREFIX)) == _PREFIX)
    size = file.seek(0, 2)
    file.seek(shift + _VERSION_BYTES)
    place, tables = _DIRECTORY.unpack(file.read(_DIRECTORY.size))[2], {}
    while place:  # from the last directory to the first
        file.seek(shift + place)
        name, count, _, before = _DIRECTORY.unpack(file.read(_DIRECTORY.size))
        if not name.startswith(b"MDb") or place in tables or count * _ENTRY.size > size:
            raise ValueError("a directory is damaged")
        tables[place], place = file.read(count * _ENTRY.size), before
    for table in reversed(tables.values()):
        for at, start, length, _, *owner, bscan, is_oct, _, kind, _ in _ENTRY.iter_unpack(table):
            if start > at:  # else the entry is unused
                start += shift + _ITEM_HEAD_BYTES
                if start + length > size:
                    raise ValueError("it is cut off")
                yield _Item(start, length, tuple(owner), bscan, is_oct == 1, kind)


def _content(file: BinaryIO, item: _Item, most: int = 2**16) -> bytes:
    file.seek(item.start - _ITEM_HEAD_BYTES)
    if not file.read(_ITEM_HEAD_BYTES).startswith(b"MDbData"):
        raise ValueError("an item is blank")
    return file.read(min(item.size, most))


def _person(data: bytes) -> dict[str, str]:
    first, last, sex, number = (
        text.partition(b"\0")[0].decode("latin-1")
        for text in struct.unpack_from("31s66s4xc25s", data)
    )
    sex = sex if sex in ("M", "F") else ""
    return {"PatientName": f"{last}^{first}", "PatientID": number, "PatientSex": sex}


def _geometry(data: bytes) -> _Geometry:
    *line, depth_mm, count, number = struct.unpack_from("<12x4f8xf24x2I", data)
    return _Geometry(tuple(line), depth_mm, count, number)


def _series(path: Path, file: BinaryIO, items: list[_Item], person: dict[str, str]) -> ImageFile:
    def first(kind: int) -> bytes:
        return next((_content(file, item) for item in items if item.kind == kind), b"")

    geometry = {i.bscan: _geometry(_content(file, i)) for i in items if i.kind == _GEOMETRY}
    images = {item.bscan: item for item in reversed(items) if item.kind == _IMAGE and item.is_oct}
    count = max(len(images), *(each.bscans for each in geometry.values()))
    if (
        len(order := sorted(images.keys() & geometry, key=lambda n: (geometry[n].number, n)))
        < count
    ):
        raise InputError(f"{path} has {len(order)} of a series' {count} B-scans. {DAMAGED}")
    sizes = {struct.unpack_from("<12x2I", _content(file, images[n], 20)) for n in order}
    if len(sizes) > 1:
        raise InputError(f"{path} has B-scans of different sizes in a series. Export them apart.")
    ((depths, alines),), lines = sizes, np.array([geometry[n].line for n in order])

    pattern, step = line_pattern(lines)
    if "circ" in first(_PATTERN)[8:].decode("utf-16-le", "replace").lower():
        pattern = "circle-radial" if pattern == "radial" else "circle"
    # Across the eye the file gives degrees, so those sizes are estimates for a standard eye.
    scale = um_per_degree(STANDARD_EYE_MM) * ("circle" not in pattern)
    aline_um = scale * float(np.hypot(*(lines[0, 2:] - lines[0, :2]))) / alines
    metadata = ImageMetadata(levels=LINEAR).changed(
        spacing_um=(
            scale * step or None,
            1000 * geometry[order[0]].depth_mm or None,
            aline_um or None,
        ),
        eye_length_mm=STANDARD_EYE_MM if aline_um else None,
        laterality={b"R": "R", b"L": "L"}.get(first(_EYE)[14:15]),
        pattern=pattern,
        **{} if "circle" in pattern else from_fundus_lines(lines),
    )

    def read(index: int) -> np.ndarray:
        with reading(path, DAMAGED, private=True):
            words = np.fromfile(
                path, "<u2", depths * alines, offset=images[order[index]].start + 20
            )
            return intensities(words.reshape(depths, alines))

    layers = {}
    for item in (item for item in items if item.kind == _LAYER):
        number, width = struct.unpack("<4xI4xI", _content(file, item, 16))
        if width == alines and item.size >= 16 + 4 * width:
            layers[item.bscan, number] = item.start + item.size - 4 * width

    def stored(index: int) -> np.ndarray:
        rows = np.full((2, alines), np.nan)
        for number in (0, 1):  # the ILM and BM
            if place := layers.get((order[index], number)):
                rows[number] = np.fromfile(path, "<f4", alines, offset=place)
        return within_image(rows, depths)

    shape, key = (count, depths, alines), f"{path} {items[0].series}"
    return ImageFile(
        path,
        "Heidelberg .e2e",
        shape,
        read,
        metadata,
        Identity(person),
        (key, 0),
        lines=stored if layers else None,
    )
