"""From the paths that a user gives to files."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

from natsort import natsorted, ns

from octmonai.errors import InputError, note
from octmonai.io.atomic import identity
from octmonai.io.fringes.arrays import PICTURE_SUFFIXES
from octmonai.io.images import IMAGE_SUFFIXES, vendor_reader
from octmonai.io.images.dicom_header import is_dicom, without_other_dicom
from octmonai.io.images.heidelberg_xml import pictures_of

MAX_FILES = 10**6

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]


def as_paths(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """`b2` before `b10`, in any case."""
    return natsorted(paths, alg=ns.PATH | ns.IGNORECASE)


def find_files(paths: Paths, suffixes: tuple[str, ...]) -> list[Path]:
    """The files of one volume. A folder stands for its own in natural order, or else for those at
    the shallowest depth that has any. Deeper ones are named in a note."""
    found: list[Path] = []
    for path in as_paths(paths):
        inside = all_files(path, suffixes)
        depth = min(len(file.parts) for file in inside)
        found += (file for file in inside if len(file.parts) == depth)
        if deeper := Counter(file.parent for file in inside if len(file.parts) > depth):
            places = ", ".join(f"{count} in {place}" for place, count in deeper.items())
            note(f"Files in subfolders of {path} are no part of this volume: {places}.")
    return found


def all_files(paths: Paths, suffixes: tuple[str, ...]) -> list[Path]:
    """Files as given. A folder stands for all that it holds, at any depth."""
    found: list[Path] = []
    for path in as_paths(paths):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if not (inside := files_under(path, suffixes) if path.is_dir() else [path]):
            raise InputError(f"{path} holds no {', '.join(suffixes)} files. Name the files.")
        found += inside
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
    return _scans(in_natural_order(files), suffixes)


def bare_name(path: Path, root: Path) -> Path:
    """A file that was found under `root`, named from there and without its format's suffix."""
    name = path.relative_to(root) if root.is_dir() else Path(path.name)
    return Path(str(name).removesuffix(".gz")).with_suffix("")


def _wants_images(suffixes: tuple[str, ...]) -> bool:
    return set(IMAGE_SUFFIXES).issubset(suffixes)


def _scans(paths: list[Path], suffixes: tuple[str, ...]) -> list[Path]:
    """Less what only accompanies scans: an export's pictures, or a plot beside fringes."""
    if not _wants_images(suffixes):
        paths = [path for path in paths if path.suffix.lower() not in PICTURE_SUFFIXES] or paths
    exports = (path for path in paths if path.suffix.lower() == ".xml")
    parts = set().union(*map(pictures_of, exports))
    paths = [path for path in paths if path not in parts]
    return without_other_dicom(paths) if ".dcm" in suffixes else paths


def _is_wanted(path: Path, suffixes: tuple[str, ...]) -> bool:
    try:
        if path.name[0] == "." or path.name == "DICOMDIR" or not path.is_file():
            return False
        return (
            path.name.lower().endswith(suffixes)
            or (".dcm" in suffixes and is_dicom(path))  # which archives save under any name
            or (_wants_images(suffixes) and bool(vendor_reader(path)))
        )
    except OSError:  # it may be a scan, so it gets a turn at which to fail
        return True
