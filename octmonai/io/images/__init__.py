"""Files of finished images, read one B-scan at a time."""

from collections.abc import Callable
from pathlib import Path

from octmonai.errors import InputError
from octmonai.io.images import arrays, dicom, e2e, heidelberg, pictures
from octmonai.io.images.dicom_header import is_dicom
from octmonai.io.images.file import ImageFile

__all__ = ["IMAGE_SUFFIXES", "ImageFile", "open_image_file"]

_READERS: dict[tuple[str, ...], Callable[[Path], list[ImageFile]]] = {
    (".png", ".jpg", ".jpeg"): pictures.open_picture,
    (".tif", ".tiff"): arrays.open_tiff,
    (".nii", ".nii.gz"): arrays.open_nifti,
    (".npy",): arrays.open_npy,
    arrays.WITH_VARIABLES: arrays.open_variable,
    (".vol",): heidelberg.open_vol,
    (".e2e",): e2e.open_e2e,
    (".dcm", ".dicom"): dicom.open_dicom,
}
IMAGE_SUFFIXES = tuple(suffix for suffixes in _READERS for suffix in suffixes)


def open_image_file(path: Path) -> list[ImageFile]:
    """Each series in the file."""
    if is_dicom(path):  # archives often save these without a suffix
        return dicom.open_dicom(path)
    for suffixes, reader in _READERS.items():
        if path.name.lower().endswith(suffixes):
            return reader(path)
    raise InputError(f"{path} is in no image format that is read. Use {', '.join(IMAGE_SUFFIXES)}.")
