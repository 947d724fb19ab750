"""Image volumes, written one B-scan at a time in the format that the suffix names."""

from contextlib import AbstractContextManager
from pathlib import Path

from octmonai.errors import InputError
from octmonai.io.writers import arrays, dicom, pictures
from octmonai.io.writers.volume import Volume, Write

__all__ = [
    "FORMATS",
    "Volume",
    "Write",
    "files_written",
    "holds_pictures",
    "image_format",
    "image_writer",
]

FORMATS = {
    ".npy": arrays.npy,
    ".nii": arrays.nifti,
    ".nii.gz": arrays.nifti,
    ".tif": arrays.tiff,
    ".tiff": arrays.tiff,
    ".png": pictures.png,
    ".dcm": dicom.ophthalmic_tomography,
}


def image_writer(path: Path, volume: Volume) -> AbstractContextManager[Write]:
    """A function to call with each B-scan. The result appears when the block ends well."""
    if volume.dtype.kind == "c" and image_format(path) not in (".npy", ".nii", ".nii.gz"):
        raise InputError(f"{path} cannot hold complex values. End it in .npy or .nii.")
    return FORMATS[image_format(path)](path, volume)


def image_format(path: Path) -> str:
    for suffix in FORMATS:
        if path.name.lower().endswith(suffix):
            return suffix
    raise InputError(f"{path} has no suffix that names a format. End it in {', '.join(FORMATS)}.")


def holds_pictures(path: Path) -> bool:
    """Whether the format holds the display range, as opposed to the values themselves."""
    return path.name.lower().endswith((".png", ".dcm"))


def files_written(path: Path, bscans: int) -> list[Path]:
    return pictures.numbered(path, bscans) if path.suffix.lower() == ".png" else [path]
