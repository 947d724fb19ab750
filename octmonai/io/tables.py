"""CSV files with a heading, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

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
    table = csv.reader(
        lines[start:], delimiter=max(",;\t", key=heading.count), skipinitialspace=True
    )
    with reading(path, "Save it as UTF-8 CSV."):
        names = [name.strip().lower() for name in next(table, [])]
        twice = [name for name in names if name and names.count(name) > 1]
        if wrong := twice or [name for name in needed if name not in names]:
            raise InputError(f"{path} needs one column called {wrong[0]}. Use {','.join(needed)}.")
        for cells in (cells for cells in table if "".join(cells).strip()):
            if "".join(cells[len(names) :]).strip():
                raise InputError(
                    f"{path}, line {start + table.line_num}: it has more cells than the heading. "
                    "Correct that line, and put quotes around any cell that holds a comma."
                )
            own = dict(zip(names, map(str.strip, cells), strict=False))
            yield start + table.line_num, dict.fromkeys(names, "") | own
