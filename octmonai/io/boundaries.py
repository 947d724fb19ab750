"""`boundaries.csv`: a row for each A-line, with depths in pixel rows and empty where unseen."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from octmonai.errors import InputError
from octmonai.io.tables import as_text, read_rows

COLUMNS = ("file", "bscan", "aline", "ilm", "bm", "csi")


class Choroid(NamedTuple):
    """A volume's choroid. A thickness is NaN where it is not visible."""

    mean: float
    subfoveal: float
    unit: str  # um or pixels
    csi_found: float  # of the A-lines that have a Bruch's membrane
    fovea: tuple[int, int] | None  # B-scan and A-line


def boundary_rows(name: str, bscan: int, rows: np.ndarray) -> Iterator[list[object]]:
    """The CSV rows of one B-scan's boundaries (boundary, aline)."""
    for aline, depths in enumerate(np.transpose(rows).tolist()):
        yield [as_text(name), bscan, aline, *("" if math.isnan(d) else f"{d:.2f}" for d in depths)]


def read_boundaries(path: Path) -> dict[str, dict[tuple[int, int], list[float]]]:
    """By file, then by (bscan, aline). It may have been through a spreadsheet."""
    found: dict[str, dict[tuple[int, int], list[float]]] = defaultdict(dict)
    for line, row in read_rows(path, COLUMNS):
        try:
            name, *numbers = (row[key] for key in COLUMNS)
            bscan, aline, *depths = (float(n.replace(",", ".") or "nan") for n in numbers)
            place, file = (
                (int(bscan), int(aline)),
                found[name.replace("\\", "/").removeprefix("./")],
            )
            if (
                place != (bscan, aline)
                or place in file
                or any(math.isinf(d) or d < -1 for d in depths)
            ):
                raise ValueError
        except (ValueError, OverflowError):
            raise InputError(
                f"{path}, line {line}: it repeats an A-line, or has something "
                "other than pixel numbers. Correct or delete that line."
            ) from None
        file[place] = depths
    return found
