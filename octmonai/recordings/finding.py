"""From the paths that a user gives to files."""

import os
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from natsort import natsorted, ns

from octmonai.errors import InputError
from octmonai.io.atomic import identity
from octmonai.io.images.dicom_header import is_dicom, without_other_dicom

MAX_FILES = 10**6
_NATURAL = ns.PATH | ns.IGNORECASE

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]


def as_paths(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]


def find_files(paths: Paths, suffixes: tuple[str, ...]) -> list[Path]:
    """Files as given. A folder stands for its files in natural order, or else its subfolders'."""
    found: list[Path] = []
    for path in as_paths(paths):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if not path.is_dir():
            found.append(path)
        elif inside := _inside(path, "*", suffixes) or _inside(path, "[!.]*/*", suffixes):
            found += _scans(inside, suffixes)
        else:
            raise InputError(f"{path} holds no {', '.join(suffixes)} files. Name the files.")
    return found


def files_under(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """At any depth, in natural order, leaving out what is hidden."""
    files, visited = [], set()
    for place, folders, names in os.walk(folder, followlinks=True):
        if identity(Path(place)) in visited:  # by a link
            folders.clear()
            continue
        visited.add(identity(Path(place)))
        folders[:] = [name for name in folders if name[0] != "."]
        files += [Path(place, name) for name in names if _is_wanted(Path(place, name), suffixes)]
        if len(files) > MAX_FILES:
            raise InputError(f"{folder} holds over {MAX_FILES:,} files. Name a part of it.")
    return _scans(natsorted(files, alg=_NATURAL), suffixes)


def bare_name(path: Path, root: Path) -> Path:
    """A file that was found under `root`, named from there and without its format's suffix."""
    name = path.relative_to(root) if root.is_dir() else Path(path.name)
    return Path(str(name).removesuffix(".gz")).with_suffix("")


def _inside(folder: Path, pattern: str, suffixes: tuple[str, ...]) -> list[Path]:
    return natsorted((p for p in folder.glob(pattern) if _is_wanted(p, suffixes)), alg=_NATURAL)


def _scans(paths: list[Path], suffixes: tuple[str, ...]) -> list[Path]:
    return without_other_dicom(paths) if ".dcm" in suffixes else paths


def _is_wanted(path: Path, suffixes: tuple[str, ...]) -> bool:
    try:
        if path.name[0] == "." or path.name == "DICOMDIR" or not path.is_file():
            return False
        # Archives save DICOM under any name.
        return path.name.lower().endswith(suffixes) or (".dcm" in suffixes and is_dicom(path))
    except OSError:  # it may be a scan, so it gets a turn at which to fail
        return True
