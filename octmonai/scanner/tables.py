"""Calibration tables, as people save them: one number per camera pixel."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, reading

MAX_TABLE_BYTES = 64 * 2**20
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+,?\d*|,\d+)(e[-+]?\d+)?", re.IGNORECASE)
_LABEL = re.compile(r"[^\W\d][^,;\t]*?[\s;,:=]+(?=[-+.\d])")


def read_table(path: Path) -> np.ndarray:
    """A row or a column of numbers, with or without a header and a counting column."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over 64 MiB, too large for a table. Name the right file.")
    with reading(path, "Save the table as UTF-8 text or as .npy."):
        if path.suffix.lower() == ".npy":
            table = np.atleast_2d(np.load(path, mmap_mode="r")).astype(float, casting="same_kind")
        else:
            table = _parse(path.read_text("utf-8-sig"), path).copy()
    table = table if table.shape[0] >= table.shape[1] else table.T
    if table.shape[1] == 2 and (_counts(table[:, 0]) or _counts(table[:, 1])):
        table = table[:, 1:] if _counts(table[:, 0]) else table[:, :1]
    if not np.isfinite(table).all():
        raise InputError(
            f"{path}: value {np.argmin(np.isfinite(table)) + 1} is no number. Correct it."
        )
    if table.ndim != 2 or table.shape[1] != 1:
        raise InputError(
            f"{path} holds a table of shape {table.shape}. Keep one row or column, with no "
            "thousands separators."
        )
    return table[:, 0]


def _counts(column: np.ndarray) -> bool:
    return bool(column[0] in (0, 1) and (np.diff(column) == 1).all())


@lru_cache(maxsize=4)  # a batch loads the profile for each of its files
def _parse(text: str, path: Path) -> np.ndarray:
    text = re.sub(r"[\"'\[\]]|[#%].*", "", text.replace("−", "-"))
    lines: dict[int, str] = {}  # by number, from the first that holds numbers alone
    as_saved = text.splitlines()
    for number, line in enumerate(as_saved, 1):
        if _is_numeric(line := _unlabelled(line.strip(" \t\xa0,;"))):
            lines[number] = line.replace(";", " ")
        elif line and lines:
            raise InputError(
                f"{path}, line {number}: {line[:40]!r} is not a number. "
                "Correct or delete that line."
            )
    if not lines:
        raise InputError(f"{path} holds no row or column of numbers alone. Keep just one.")
    comma = "." if _has_decimal_commas([line.split() for line in lines.values()], path) else " "
    rows = [line.replace(",", comma).split() for line in lines.values()]
    for number, row in zip(lines, rows, strict=True):
        if len(row) != len(rows[0]):
            raise InputError(
                f"{path}: lines {min(lines)} and {number} differ in how many numbers they hold. "
                "Keep one row or column, with no gaps or thousands separators."
            )
    table = np.array(rows, float)
    if 1 in table.shape and _lacks_values(table.ravel(), as_saved, min(lines) - 1):
        raise InputError(
            f"{path} has an empty column or row where its values should be, beside the one that "
            f"runs from {table.flat[0]:g} to {table.flat[-1]:g}. Fill it, or delete it and its "
            "heading."
        )
    return table


def _lacks_values(numbers: np.ndarray, lines: list[str], first: int) -> bool:
    """Whether the only numbers, which start in `lines[first]`, index values that are not there."""
    above = next((line for line in reversed(lines[:first]) if line.strip(" \t,;")), "")
    headings = sum(bool(cell.strip()) for cell in re.split("[,;\t]", above))
    empty_column = bool(re.search(r"^ *[,;\t]|[,;\t] *$", lines[first]))
    if len(_cells(lines[first])) > 2:  # they are a row
        empty_row = any(re.fullmatch(r"[\s,;]*[,;\t]{2}\s*", line) for line in lines[first:])
        return empty_row and _counts(numbers)
    if _counts(numbers):
        words = _cells(re.sub(r"\(.*?\)", "", above).lower())
        return empty_column or len(words) > 1 or words in (["pixel"], ["index"], ["sample"])
    return empty_column and headings > 1


def _has_decimal_commas(rows: list[list[str]], path: Path) -> bool:
    """As opposed to commas between values. Where they could be either, it is refused."""
    if not all(_DECIMAL_COMMA.fullmatch(cell) for row in rows for cell in row):
        return False
    commas = [cell for row in rows for cell in row if "," in cell]
    if len(rows) > 1 and all(len(row) == 1 and "," in row[0] for row in rows):
        padded = any(re.search(r",0\d", cell) for cell in commas)  # only decimals are
        if not padded and _counts(np.array([cell.partition(",")[0] for cell in commas], float)):
            raise InputError(
                f"{path}: {commas[-1]!r} could be two columns or have a decimal comma. "
                "Save one column with decimal points."
            )
    if commas and all(re.fullmatch(r"-?[1-9]\d?,\d{3}", cell) for cell in commas):
        raise InputError(
            f"{path}: the comma in {commas[0]!r} could mark thousands or decimals. "
            "Save it with decimal points and no thousands separators."
        )
    return True


def _unlabelled(line: str) -> str:
    """A long row without the name at its start."""
    rest = line[label.end() :] if (label := _LABEL.match(line)) else ""
    return rest if len(_cells(rest)) >= 16 and _is_numeric(rest) else line


def _cells(line: str) -> list[str]:
    return line.replace(",", " ").replace(";", " ").split()


def _is_numeric(line: str) -> bool:
    try:
        return bool([float(cell) for cell in _cells(line)])
    except ValueError:
        return False
