"""Calibration tables, as people save them: one number per camera pixel."""

import re
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, reading

MAX_TABLE_BYTES = 64 * 2**20
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)


def read_table(path: Path) -> np.ndarray:
    """A row or a column of numbers, with or without a header and a counting column."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over 64 MiB, too large for a table. Name the right file.")
    with reading(path, "Save the table as UTF-8 text or as .npy."):
        if path.suffix.lower() == ".npy":
            table = np.atleast_2d(np.load(path, mmap_mode="r")).astype(float, casting="same_kind")
        else:
            table = _parse(path.read_text("utf-8-sig"), path)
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


def _parse(text: str, path: Path) -> np.ndarray:
    lines = [re.sub("[\"']|[#%].*", "", line.replace("−", "-")) for line in text.splitlines()]
    lines = [_unlabelled(line.strip(" \t\xa0,;")) for line in lines]
    body = [n for n, line in enumerate(lines) if _numeric(re.split(r"[\s;,]+", line))]
    if not body:
        raise InputError(f"{path} holds no row or column of numbers alone. Keep just one.")
    for number in range(body[0], len(lines)):
        if lines[number] and not _numeric(re.split(r"[\s;,]+", lines[number])):
            raise InputError(
                f"{path}, line {number + 1}: {lines[number][:40]!r} is not a number. "
                "Correct or delete that line."
            )
    rows = [re.split(r"[\s;]+", lines[number]) for number in body]
    if all("." not in cell and _NUMBER.fullmatch(cell) for row in rows for cell in row):
        whole = [row[0].partition(",")[0] for row in rows]
        if len(rows) > 1 and all(len(row) == 1 and "," in row[0] for row in rows):
            padded = any(re.search(r",0\d", row[0]) for row in rows)  # only decimals are
            if _counts(np.array(whole, float)) and not padded:
                raise InputError(
                    f"{path}: {lines[body[-1]]!r} could be two columns or have a decimal comma. "
                    "Save one column with decimal points."
                )
        commas = [cell for row in rows for cell in row if "," in cell]
        if commas and all(re.fullmatch(r"-?[1-9]\d?,\d{3}", cell) for cell in commas):
            raise InputError(
                f"{path}: the comma in {commas[0]!r} could mark thousands or decimals. "
                "Save it with decimal points and no thousands separators."
            )
        rows = [[cell.replace(",", ".") for cell in row] for row in rows]
    else:
        rows = [re.split(r"[\s;,]+", lines[number]) for number in body]
    if len({len(row) for row in rows}) > 1:
        raise InputError(f"{path} has rows of different lengths. Keep one row or column.")
    return np.array(rows, float)


def _unlabelled(line: str) -> str:
    """A long row without the name at its start."""
    label = re.match(r"[^\W\d][^,;\t]*?[\s;,:=]+(?=[-+.\d])", line)
    cells = re.split(r"[\s;,]+", line[label.end() :]) if label else []
    return line[label.end() :] if label and len(cells) >= 16 and _numeric(cells) else line


def _numeric(cells: list[str]) -> bool:
    return all(_NUMBER.fullmatch(cell) for cell in cells)
