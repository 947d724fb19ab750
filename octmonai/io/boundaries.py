"""`boundaries.csv`: a row for each A-line, with depths in pixel rows and empty where unseen."""

import csv
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from octmonai.errors import InputError, naming_file
from octmonai.io.names import name_key
from octmonai.io.tables import as_text, read_rows

COLUMNS = ("file", "bscan", "aline", "ilm", "bm", "csi")
_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")
# The column `fovea`, as spreadsheets, pandas and R write it.
_MARKED = re.compile(r"1([.,]0*)?|true", re.IGNORECASE)
_UNMARKED = re.compile(r"(0([.,]0*)?|false|nan?)?", re.IGNORECASE)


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


def write_boundaries(
    path: Path,
    volumes: Mapping[str, Iterable[tuple[int, np.ndarray]]],
    foveas: Mapping[str, tuple[int, int]] | None = None,
    more: Sequence[str] = (),
) -> None:
    """By each volume's name: its B-scans' numbers and rows (boundary, aline), with `more` lines."""
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow([*COLUMNS, *more, *["fovea"] * bool(foveas)])
        for name, bscans in volumes.items():
            for bscan, lines in bscans:
                rows = boundary_rows(name, bscan, lines)
                if foveas:
                    rows = ([*row, "1" * (tuple(row[1:3]) == foveas.get(name))] for row in rows)
                table.writerows(rows)


def read_boundaries(path: Path) -> dict[str, dict[tuple[int, int], list[float]]]:
    """By file, then by (bscan, aline). It may have been through a spreadsheet."""
    found: dict[str, dict[tuple[int, int], list[float]]] = defaultdict(dict)
    for line, row in read_rows(path, COLUMNS):
        with naming_file(f"{path}, line {line}"):
            bscan, aline, *depths = (_pixels(row[column], column) for column in COLUMNS[1:])
            if not row["file"]:
                raise InputError("file is empty. Fill it, or delete that line.")
            file = found[_file_key(row["file"])]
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


def match_names(path: Path, names: list[str], files: list[Path]) -> dict[Path, str]:
    """For each file, the name in the table that is the longest end of its path."""
    by_parts = defaultdict(list)
    for name in names:
        by_parts[_parts(name)].append(name)
    file_of: dict[str, Path] = {}
    for file in files:
        parts = _parts(file.absolute().as_posix())
        ends = (parts[start:] for start in range(len(parts)))
        matches = next((by_parts[end] for end in ends if end in by_parts), [])
        if len(matches) > 1:
            raise InputError(
                f"{path}: both {matches[0]} and {matches[1]} could be {file}. Keep one of them."
            )
        if matches and file_of.setdefault(matches[0], file) != file:
            raise InputError(
                f"{path}: {matches[0]} could be {file_of[matches[0]]} or {file}. "
                "Put its folder before it in the file column."
            )
    return {file: name for name, file in file_of.items()}


def _parts(name: str) -> tuple[str, ...]:
    """A path's folders and its name without the format's suffix."""
    path = PurePosixPath(name_key(name).removesuffix(".gz"))
    return (*path.parent.parts, path.stem)


def read_foveas(path: Path) -> dict[str, tuple[int, int]]:
    """By file, the B-scan and A-line of the one row that has a 1 in the optional column `fovea`."""
    found: dict[str, tuple[int, int]] = {}
    for line, row in read_rows(path, COLUMNS):
        if _UNMARKED.fullmatch(cell := row.get("fovea", "")):
            continue
        if not _MARKED.fullmatch(cell):
            raise InputError(
                f"{path}, line {line}: fovea is {cell[:40]!r}. Put a 1 in the row of the fovea's "
                "A-line, and leave the others empty."
            )
        place = int(_pixels(row["bscan"], "bscan")), int(_pixels(row["aline"], "aline"))
        if found.setdefault(_file_key(row["file"]), place) is not place:
            raise InputError(f"{path}, line {line}: this file has a fovea already. Keep one.")
    return found


def _file_key(name: str) -> str:
    return normalize("NFC", name).replace("\\", "/").removeprefix("./")
