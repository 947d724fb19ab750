"""Bioptigen's processed `.OCT` files."""

import re
from pathlib import Path

import numpy as np

from octmonai.errors import reading
from octmonai.io.bioptigen import read_frames
from octmonai.io.images.file import DAMAGED, ImageFile, check_size
from octmonai.io.metadata import ImageMetadata
from octmonai.io.stored import read_at

_PATTERNS = {0: "line", 1: "raster", 3: "radial"}
_EYE = re.compile(r"(?<![A-Za-z])O([DS])(?![A-Za-z])")


def open_bioptigen(path: Path) -> list[ImageFile]:
    stated, offsets = read_frames(path)
    alines, depths = stated[b"LINECOUNT"], stated[b"LINELENGTH"]
    check_size(path, depths, alines)
    pattern, eye = _PATTERNS.get(stated.get(b"SCANTYPE", -1)), _EYE.search(path.name)
    once = pattern == "raster" and stated.get(b"FRAMES", 1) == 1  # repeats have no even step
    spans = {b"ELSCANLENGTH": once and len(offsets), b"SCANDEPTH": depths, b"SCANLENGTH": alines}
    with reading(path, DAMAGED):
        metadata = ImageMetadata().changed(
            spacing_um=[(n and 1000 * stated.get(key, 0) / n) or None for key, n in spans.items()],
            laterality=eye and {"D": "R", "S": "L"}[eye[1]],
            pattern=pattern,
        )

    def read(index: int) -> np.ndarray:
        return read_at(path, offsets[index], "<u2", alines, depths).T

    return [ImageFile(path, "Bioptigen .OCT", (len(offsets), depths, alines), read, metadata)]
