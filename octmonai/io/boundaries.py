"""`boundaries.csv`: a row for each A-line, with depths in pixel rows and empty where unseen."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from octmonai.errors import InputError, naming_file
from octmonai.io.tables import as_text, read_rows

COLUMNS = ("file", "bscan", "aline", "ilm", "bm", "csi")
_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")


class Choroid(NamedTuple):
    """A volume's choroid. A thickness is NaN where it is not visible."""

    mean: float
    subfoveal: float
    unit: str  # um or pixels
    csi_found: float  # of the A-lines that have a Bruch's membrane
    fovea: tuple[int, int] | None  # B-scan and A-line


def boundary_rows(name: str, bscan: int, rows: np.ndarray) -> Iterator[list[object]]:
    """The CSV rows of one B-scan's boundaries (boundary, aline)."""
    name = as_text(name)
    for aline, depths in enumerate(np.transpose(rows).tolist()):
        yield [name, bscan, aline, *("" if math.isnan(d) else f"{d:.2f}" for d in depths)]


def read_boundaries(path: Path) -> dict[str, dict[tuple[int, int], list[float]]]:
    """By file, then by (bscan, aline). It may have been through a spreadsheet."""
    found: dict[str, dict[tuple[int, int], list[float]]] = defaultdict(dict)
    for line, row in read_rows(path, COLUMNS):
        with naming_file(f"{path}, line {line}"):
            bscan, aline, *depths = (_pixels(row[column], column) for column in COLUMNS[1:])
            if not row["file"]:
                raise InputError("file is empty. Fill it, or delete that line.")
            file = found[normalize("NFC", row["file"]).replace("\\", "/").removeprefix("./")]
            if file.setdefault((int(bscan), int(aline)), depths) is not depths:
                raise InputError("it repeats an A-line. Correct or delete that line.")
    return found


def _pixels(cell: str, column: str) -> float:
    """A depth may be missing, which R writes as NA. A B-scan or A-line is a whole number."""
    # Only the ILM can lie in an image's first ten rows, and a deep ILM has a deeper BM.
    if column != "ilm" and _THOUSANDS.fullmatch(cell):
        raise InputError(
            f"{column} is {cell!r}, whose separator could mark thousands or decimals. "
            "Save the table with no thousands separators and at most two decimals."
        )
    with suppress(ValueError):
        number = math.nan if cell in ("", "NA") else float(cell.replace(",", "."))
        is_depth = math.isnan(number) or -1 <= number < math.inf
        if (number >= 0 and number.is_integer()) if column in ("bscan", "aline") else is_depth:
            return number
    raise InputError(f"{column} is {cell[:40]!r}, no pixel number. Correct or delete that line.")
