"""Files of raw fringes, read one B-scan at a time."""

from collections.abc import Callable
from pathlib import Path

from octmonai.errors import InputError
from octmonai.io import containers
from octmonai.io.bioptigen import MAGIC as BIOPTIGEN_MAGIC
from octmonai.io.fringes import arrays, bioptigen, headerless, thorlabs
from octmonai.io.fringes.file import FringeFile
from octmonai.io.images import vendor_reader
from octmonai.scanner import Scanner

__all__ = ["FRINGE_SUFFIXES", "FringeFile", "describes_itself", "open_fringes"]

_ARRAYS = containers.SUFFIXES + arrays.PICTURE_SUFFIXES
FRINGE_SUFFIXES = (*_ARRAYS, *headerless.HEADERLESS_SUFFIXES, ".oct", ".ocu", ".octz")
_IMAGES_ONLY = (".jpg", ".jpeg", ".vol", ".e2e", ".dcm", ".fda", ".fds")


def open_fringes(path: Path, scanner: Scanner | None) -> FringeFile:
    """Vendors' formats are known by their first bytes, and arrays by their suffix."""
    finished = _IMAGES_ONLY + arrays.PICTURE_SUFFIXES * (scanner is None)
    if path.suffix.lower() in finished or vendor_reader(path):
        raise InputError(
            f"{path} holds finished images, not fringes. Use `octmonai convert`, or restore it "
            "with a model that was trained on images."
            + " If its rows are spectra, give --scanner."
            * (path.suffix.lower() in _ARRAYS)
        )
    if reader := describes_itself(path):
        return reader(path, scanner.channel if scanner else 0)
    if path.suffix.lower() in (".oct", ".ocu"):
        raise InputError(
            f"{path} is damaged, or from neither Thorlabs nor Bioptigen. Copy it again."
        )
    if scanner is None:
        raise InputError(
            f"{path} does not describe its scanner. Give a profile with --scanner; "
            "`octmonai info` proposes one."
        )
    if path.name.lower().endswith(_ARRAYS):
        return arrays.open_array(path, scanner)
    return headerless.open_headerless(path, scanner)


def describes_itself(path: Path) -> Callable[[Path, int], FringeFile] | None:
    with path.open("rb") as file:
        start = file.read(32)
    if start.startswith(thorlabs.RAW_MAGIC):
        return thorlabs.open_raw
    if start.startswith(b"PK") and path.suffix.lower() == ".oct":
        return thorlabs.open_oct
    return bioptigen.open_ocu if BIOPTIGEN_MAGIC in start else None
