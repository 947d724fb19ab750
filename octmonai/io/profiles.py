"""Writing a scanner profile and its tables."""

from pathlib import Path

import numpy as np

from octmonai.io.atomic import staging
from octmonai.io.overwriting import Kind
from octmonai.scanner import Scanner
from octmonai.scanner.checks import TABLES


def profile_files(path: Path) -> list[Path]:
    """Every file that `save_scanner` may write."""
    return [path, *(path.with_name(f"{path.stem}_{key}.txt") for key in TABLES)]


def save_scanner(scanner: Scanner, path: Path) -> None:
    files = zip(TABLES, profile_files(path)[1:], strict=True)
    names = {key: file.name for key, file in files if getattr(scanner, key)}
    with staging(path.parent, Kind("scanner profile")) as stage:
        for key, name in names.items():
            np.savetxt(stage / name, getattr(scanner, key), "%.10g")
        (stage / path.name).write_text(scanner.to_yaml(**names), "utf-8")
