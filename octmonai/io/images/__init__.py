"""Files of finished images, read one B-scan at a time."""

from collections.abc import Callable
from pathlib import Path

from octmonai.errors import InputError
from octmonai.io.bioptigen import MAGIC as BIOPTIGEN_MAGIC
from octmonai.io.images import (
    arrays,
    bioptigen,
    cirrus,
    dicom,
    e2e,
    heidelberg,
    heidelberg_xml,
    pictures,
    topcon,
)
from octmonai.io.images.dicom_header import is_dicom
from octmonai.io.images.file import ImageFile
from octmonai.io.unread import unread_format

__all__ = ["IMAGE_SUFFIXES", "ImageFile", "open_image_file", "vendor_reader"]

_READERS: dict[tuple[str, ...], Callable[[Path], list[ImageFile]]] = {
    (".png", ".jpg", ".jpeg", ".bmp"): pictures.open_picture,
    (".tif", ".tiff"): arrays.open_tiff,
    (".nii", ".nii.gz"): arrays.open_nifti,
    (".npy",): arrays.open_npy,
    arrays.WITH_VARIABLES: arrays.open_variable,
    (".vol",): heidelberg.open_vol,
    (".e2e",): e2e.open_e2e,
    (".fda", ".fds"): topcon.open_topcon,
    (".dcm", ".dicom"): dicom.open_dicom,
}
IMAGE_SUFFIXES = tuple(suffix for suffixes in _READERS for suffix in suffixes)


def open_image_file(path: Path, variable: str | None = None) -> list[ImageFile]:
    """Each series in the file. `variable` chooses among the arrays of a MATLAB or HDF5 file."""
    if variable and path.suffix.lower() in arrays.WITH_VARIABLES:
        return arrays.open_variable(path, variable)
    if is_dicom(path):  # archives often save these without a suffix
        return dicom.open_dicom(path)
    if vendors := vendor_reader(path):
        return vendors(path)
    for suffixes, reader in _READERS.items():
        if path.name.lower().endswith(suffixes):
            return reader(path)
    if known := unread_format(path):
        raise InputError(f"{path} is {known[0]}, which is not read. {known[1]}")
    raise InputError(f"{path} is in no image format that is read. Use {', '.join(IMAGE_SUFFIXES)}.")


def vendor_reader(path: Path) -> Callable[[Path], list[ImageFile]] | None:
    """For the exports whose suffix means other formats too, and so go by name or content."""
    if cirrus.NAME.fullmatch(path.name):
        return cirrus.open_cirrus
    marks = {
        ".oct": (BIOPTIGEN_MAGIC, bioptigen.open_bioptigen),
        ".xml": (heidelberg_xml.MAGIC, heidelberg_xml.open_xml),
    }
    if path.suffix.lower() not in marks:
        return None
    magic, reader = marks[path.suffix.lower()]
    with path.open("rb") as file:
        return reader if magic in file.read(1024) else None
