"""Image volumes, written one B-scan at a time in the format that the suffix names."""

import gzip
import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from octmonai.errors import InputError
from octmonai.io.atomic import atomic, staging

Write = Callable[[np.ndarray], object]


@dataclass(frozen=True)
class Volume:
    """What a file says about the images in it."""

    shape: tuple[int, int, int]  # (bscan, depth, aline)
    description: str
    spacing_um: tuple[float | None, float | None, float | None] = (None, None, None)
    # From an image to what a picture of it shows, 0 to 1. Only pictures call it.
    to_picture: Callable[[np.ndarray], np.ndarray] = np.asarray

    def facts(self) -> str:
        sizes = dict(zip(("bscan", "depth", "aline"), self.spacing_um, strict=True))
        return json.dumps({"octmonai": 1, "description": self.description, "spacing_um": sizes})


def image_writer(path: Path, volume: Volume) -> AbstractContextManager[Write]:
    """A function to call with each B-scan. The result appears when the block ends well."""
    return _FORMATS[image_format(path)](path, volume)


def image_format(path: Path) -> str:
    for suffix in _FORMATS:
        if path.name.lower().endswith(suffix):
            return suffix
    raise InputError(f"{path} has no suffix that names a format. End it in {', '.join(_FORMATS)}.")


def files_written(path: Path, bscans: int) -> list[Path]:
    """`path` itself, but a numbered file for each B-scan of a volume of pictures."""
    if bscans == 1 or image_format(path) != ".png":
        return [path]
    digits = max(len(str(bscans - 1)), 4)
    return [path.with_stem(f"{path.stem}_{index:0{digits}d}") for index in range(bscans)]


def _raw(file: BufferedIOBase) -> Write:
    return lambda image: file.write(np.ascontiguousarray(image, "<f4").data)


@contextmanager
def _npy(path: Path, volume: Volume) -> Iterator[Write]:
    with atomic(path) as target, target.open("wb") as file:
        header = {"descr": "<f4", "fortran_order": False, "shape": volume.shape}
        np.lib.format.write_array_header_1_0(file, header)
        yield _raw(file)


@contextmanager
def _nifti(path: Path, volume: Volume) -> Iterator[Write]:
    import nibabel

    header = (nibabel.Nifti1Header if max(volume.shape) < 2**15 else nibabel.Nifti2Header)(
        endianness="<"
    )
    header.set_data_shape(volume.shape[::-1])
    header.set_data_dtype(np.float32)
    bscan, depth, aline = volume.spacing_um
    sizes = [1.0, 1.0, 1.0]
    if depth and aline:
        sizes = [aline / 1000, depth / 1000, bscan / 1000 if bscan else 1.0]
        header.set_xyzt_units("mm")
    # As an eye is scanned: A-lines toward the left, depth toward the back, B-scans upward.
    affine = np.diag([-sizes[0], -sizes[1], sizes[2], 1])
    header.set_qform(affine, "aligned")
    header.set_sform(affine, "aligned")
    header["descrip"] = volume.description[:79]
    header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", volume.facts().encode()))
    with atomic(path) as target:
        zipped = image_format(path) == ".nii.gz"
        with gzip.GzipFile(target, "wb", 1, mtime=0) if zipped else target.open("wb") as file:
            header.write_to(file)
            yield _raw(file)


@contextmanager
def _tiff(path: Path, volume: Volume) -> Iterator[Write]:
    import tifffile

    bscan, depth, aline = volume.spacing_um
    metadata: dict[str, object] = {"axes": "ZYX", "Info": volume.facts()}
    if depth and aline:
        metadata |= {"unit": "um"} | ({"spacing": bscan} if bscan else {"zunit": "pixel"})
    with atomic(path) as target:
        place = tifffile.imwrite(
            target,
            shape=volume.shape,
            dtype="<f4",
            imagej=True,
            truncate=4 * np.prod(volume.shape) > 2**32 - 2**25,  # ImageJ's own form of large stacks
            resolution=(1 / aline, 1 / depth) if depth and aline else None,
            metadata=metadata,
            returnoffset=True,
        )
        assert place is not None
        with target.open("r+b") as file:
            file.seek(place[0])
            yield _raw(file)


@contextmanager
def _png(path: Path, volume: Volume) -> Iterator[Write]:
    from PIL import Image, PngImagePlugin

    text = PngImagePlugin.PngInfo()
    text.add_text("Description", volume.facts())
    _, depth, aline = volume.spacing_um
    dpi = (25400 / aline, 25400 / depth) if depth and aline else None
    names = iter(files_written(path, volume.shape[0]))
    with staging(path.parent) as stage:

        def write(image: np.ndarray) -> None:
            grey = Image.fromarray((255 * volume.to_picture(image)).round().astype(np.uint8))
            grey.save(stage / next(names).name, "PNG", pnginfo=text, dpi=dpi, compress_level=1)

        yield write


_FORMATS = {
    ".npy": _npy,
    ".nii": _nifti,
    ".nii.gz": _nifti,
    ".tif": _tiff,
    ".tiff": _tiff,
    ".png": _png,
}
