"""Heidelberg `.vol` exports, by way of eyepy. Their intensities are linear, from 0 to 1."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import reading
from octmonai.io.images.file import DAMAGED, ImageFile
from octmonai.io.metadata import (
    Identity,
    ImageMetadata,
    IntensityScale,
    are_parallel,
    from_fundus_lines,
)

LINEAR = IntensityScale(scale="linear", range=(0, 1))
_EYES = {"OD": "R", "OS": "L"}
_VOL_PATTERNS = {1: "line", 2: "circle", 3: "raster", 4: "raster", 5: "radial", 6: "circle-radial"}


def open_vol(path: Path) -> list[ImageFile]:
    status = path.stat()
    parsed = partial(_parse_vol, path, status.st_mtime_ns, status.st_size)
    with reading(path, DAMAGED, private=True):
        vol = parsed()
        pattern = _VOL_PATTERNS.get(vol.scan_pattern)
        lines = np.array([(b.start_x, b.start_y, b.end_x, b.end_y) for b in vol.bscans])
        parallel = pattern == "raster" or (
            not pattern and are_parallel(lines[:, 2:] - lines[:, :2])
        )
        step = vol.distance if parallel and vol.n_bscans > 1 else 0
        mixed = pattern == "circle-radial"  # whose lines and circles differ in length
        metadata = ImageMetadata(
            levels=LINEAR,
            spacing_um=(
                1000 * step or None,
                1000 * vol.scale_y or None,
                None if mixed else 1000 * vol.scale_x or None,
            ),
            laterality=_EYES.get(vol.scan_position),  # type: ignore[arg-type]
            pattern=pattern,  # type: ignore[arg-type]
        ).changed(**{} if mixed or pattern == "circle" else from_fundus_lines(lines))
        known = {"PatientID": vol.patient_id, "StudyID": vol.visit_id[:16]}
        known |= {"PatientBirthDate": _date(vol.dob), "StudyDate": _date(vol.visit_date)}
    shape = (vol.n_bscans, vol.size_y, vol.size_x)

    def read(index: int) -> np.ndarray:
        return without_fill(parsed().bscans[index].data)

    def stored(index: int) -> np.ndarray:
        layers = np.reshape(parsed().bscans[index].layer_segmentations, (-1, shape[2]))
        return within_image(np.vstack([layers[:2], np.full((2, shape[2]), -1)])[:2], shape[1])

    return [
        ImageFile(path, "Heidelberg .vol", shape, read, metadata, Identity(known), lines=stored)
    ]


@lru_cache(maxsize=2)
def _parse_vol(path: Path, *_version: int) -> Any:
    from eyepy.io.he.vol_reader import HeVolReader

    return HeVolReader(path).parsed_file


def without_fill(image: np.ndarray) -> np.ndarray:
    """Where there is no scan, these files hold their type's largest number."""
    return np.where(image < 1.99, image, 0).astype(np.float32)


def _date(stamp: Any) -> str:
    """As DICOM writes it. An anonymised date reads as the year 1899."""
    day = str(stamp)[:10].replace("-", "")
    return day if day.isdigit() and day > "19000101" else ""


def within_image(rows: np.ndarray, depths: int) -> np.ndarray:
    """Stored layer lines, with NaN for the huge number that stands for none."""
    return np.where((rows >= 0) & (rows < depths), rows, np.nan).astype(float)


def line_pattern(lines: np.ndarray) -> tuple[str, float]:
    """The pattern of B-scans (start x, start y, end x, end y), and a raster's step, or else 0."""
    ways = lines[:, 2:] - lines[:, :2]
    if len(lines) == 1 or not are_parallel(ways):
        return "line" if len(lines) == 1 else "radial", 0
    (x, y), (moved_x, moved_y) = ways[0], lines[-1, :2] - lines[0, :2]
    return "raster", float(
        abs(x * moved_y - y * moved_x) / (np.hypot(x, y) or 1) / (len(lines) - 1)
    )
