"""Zeiss Cirrus `.img` cubes: bytes without a header, which the file's name describes."""

import re
from pathlib import Path

import numpy as np

from octmonai.errors import InputError
from octmonai.io.images.file import DAMAGED, ImageFile, whole_range
from octmonai.io.metadata import DOWNWARD, Identity, ImageMetadata
from octmonai.io.stored import read_at

NAME = re.compile(
    r"(?P<patient>.*?)_?(?:macular|optic[ _]disc)[ _]cube[ _](?P<alines>\d{3})x(?P<bscans>\d{3})"
    r"_(?:.*_)?(?P<eye>O[DS])_.*cube_(?:z|raw)\.img",
    re.IGNORECASE,
)
_DEPTHS, _DEPTH_UM, _WIDTH_UM = 1024, 2000, 6000


def open_cirrus(path: Path) -> list[ImageFile]:
    named = NAME.fullmatch(path.name)
    assert named
    count, alines = int(named["bscans"]), int(named["alines"])
    if not 0 < (size := path.stat().st_size) == count * _DEPTHS * alines:
        raise InputError(f"{path} has {size:,} bytes, not {count * _DEPTHS * alines:,}. {DAMAGED}")
    metadata = ImageMetadata().changed(
        levels=whole_range(np.dtype("u1")),
        spacing_um=(_WIDTH_UM / count, _DEPTH_UM / _DEPTHS, _WIDTH_UM / alines),
        laterality="R" if named["eye"].upper() == "OD" else "L",
        pattern="raster",
        directions=DOWNWARD,
    )

    def read(index: int) -> np.ndarray:
        """The whole cube is stored backward."""
        offset = (count - 1 - index) * _DEPTHS * alines
        return read_at(path, offset, "u1", _DEPTHS, alines)[::-1, ::-1].copy()

    shape, person = (count, _DEPTHS, alines), Identity({"PatientID": named["patient"]})
    return [ImageFile(path, "Zeiss Cirrus .img", shape, read, metadata, person)]
