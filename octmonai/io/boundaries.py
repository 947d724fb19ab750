"""`boundaries.csv`: a row for each A-line, with depths in pixel rows and empty where unseen."""

import csv
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, reading

COLUMNS = ("file", "bscan", "aline", "ilm", "bm", "csi")
MAX_BYTES = 2**30


def as_text(name: str) -> str:
    """A file's name in a form that no spreadsheet runs as a formula."""
    return f"./{name}" if name.lstrip().startswith(tuple("=+-@")) else name


def boundary_rows(name: str, bscan: int, rows: np.ndarray) -> Iterator[list[object]]:
    """The CSV rows of one B-scan's boundaries (boundary, aline)."""
    for aline, depths in enumerate(np.transpose(rows).tolist()):
        yield [as_text(name), bscan, aline, *("" if math.isnan(d) else f"{d:.2f}" for d in depths)]


def read_boundaries(path: Path) -> dict[str, dict[tuple[int, int], list[float]]]:
    """By file, then by (bscan, aline). It may have been through a spreadsheet."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over 1 GiB. Keep only the B-scans that are scored.")
    with reading(path, "Save it as UTF-8 CSV."):
        lines = path.read_text("utf-8-sig").splitlines()
    start = next(
        (
            n
            for n, line in enumerate(lines[:20])
            if "aline" in line.lower() and "csi" in line.lower()
        ),
        0,
    )
    heading = lines[start] if lines else ""
    table = csv.reader(
        lines[start:], delimiter=max(",;\t", key=heading.count), skipinitialspace=True
    )
    names = [name.strip().lower() for name in next(table, [])]
    if missing := [name for name in COLUMNS if names.count(name) != 1]:
        raise InputError(f"{path} needs one column called {missing[0]}. Use {','.join(COLUMNS)}.")
    found: dict[str, dict[tuple[int, int], list[float]]] = defaultdict(dict)
    for cells in (cells for cells in table if "".join(cells).strip()):
        try:
            if "".join(cells[len(names) :]).strip():
                raise ValueError
            name, *numbers = (
                dict(zip(names, cells, strict=False)).get(key, "").strip() for key in COLUMNS
            )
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
                f"{path}, line {start + table.line_num}: it repeats an A-line, or has something "
                "other than pixel numbers. Correct or delete that line."
            ) from None
        file[place] = depths
    return found
