"""From the paths that a user gives to files."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from natsort import natsorted, ns

from octmonai.errors import InputError
from octmonai.io.images.dicom import is_dicom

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
            found += inside
        else:
            raise InputError(f"{path} holds no {', '.join(suffixes)} files. Name the files.")
    return found


def bare_name(path: Path, root: Path) -> Path:
    """A file that was found under `root`, named from there and without its format's suffix."""
    name = path.relative_to(root) if root.is_dir() else Path(path.name)
    return Path(str(name).removesuffix(".gz")).with_suffix("")


def _inside(folder: Path, pattern: str, suffixes: tuple[str, ...]) -> list[Path]:
    files = [p for p in folder.glob(pattern) if p.is_file() and has_format(p, suffixes)]
    return natsorted((p for p in files if p.name[0] != "."), alg=ns.PATH | ns.IGNORECASE)


def has_format(path: Path, suffixes: tuple[str, ...]) -> bool:
    """Archives save DICOM under any name."""
    named = path.name.lower().endswith(suffixes)
    return named or (".dcm" in suffixes and path.name != "DICOMDIR" and is_dicom(path))
