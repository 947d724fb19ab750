"""CSV files with a heading, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from octmonai.errors import InputError, reading

MAX_BYTES = 2**30


def as_text(name: str) -> str:
    """A name in a form that no spreadsheet runs as a formula."""
    return f"./{name}" if name.lstrip().startswith(tuple("=+-@")) else name


def read_rows(path: Path, needed: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line number, and its cells by their column's name in lower case.

    Lines above the heading, which names all of `needed`, and empty rows are left out.
    """
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over 1 GiB. Keep only the rows that are needed.")
    with reading(path, "Save it as UTF-8 CSV."):
        lines = io.StringIO(path.read_text("utf-8-sig")).readlines()
    cells_of = (
        set(re.split(r"[\s\"']*[,;\t][\s\"']*", f",{line.lower()},")) for line in lines[:20]
    )
    start = next((n for n, cells in enumerate(cells_of) if cells >= set(needed)), 0)
    heading = lines[start] if lines else ""
    records = _records(path, lines, start, max(",;\t", key=heading.count))
    names = [name.strip().lower() for name in next(records, (0, []))[1]]
    twice = [name for name in names if name and names.count(name) > 1]
    if wrong := twice or [name for name in needed if name not in names]:
        raise InputError(f"{path} needs one column called {wrong[0]}. Use {','.join(needed)}.")
    for line, cells in records:
        if "".join(cells[len(names) :]).strip():
            raise InputError(
                f"{path}, line {line}: it has more cells than the heading. "
                "Correct that line, and put quotes around any cell that holds a comma."
            )
        if "".join(cells).strip():
            own = dict(zip(names, map(str.strip, cells), strict=False))
            yield line, dict.fromkeys(names, "") | own


def _records(
    path: Path, lines: list[str], start: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    """The first line's number and the cells of each row from `lines[start]`, the heading.

    A quoted cell may run over several lines, as a spreadsheet's notes do, but not over other rows.
    """
    read = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    table, first, columns = read(lines[start:]), start, 0
    try:
        for cells in table:
            end = start + table.line_num
            columns = columns or sum(map(bool, cells))
            if end > first + 1:
                list(read(lines[first:end], strict=True))
                quoted = sum(cell.count(delimiter) for cell in cells if "\n" in cell)
                if len(cells) < columns or quoted >= columns - 1:
                    raise csv.Error
            yield first + 1, cells
            first = end
    except csv.Error:
        if '"' not in lines[first]:
            raise InputError(f"{path}, line {first + 1} is too long. Save it as CSV.") from None
        raise InputError(
            f'{path}, line {first + 1}: a quote (") is not closed on that line, and would take in '
            "the rows below. Close or delete it."
        ) from None


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Columns in the order in which they first appear; a score that a method lacks stays empty."""
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        table.writeheader()
        for row in rows:
            table.writerow({k: f"{v:.5f}" if isinstance(v, float) else v for k, v in row.items()})
