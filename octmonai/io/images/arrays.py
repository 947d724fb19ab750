"""Images in NumPy, TIFF and NIfTI files."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from octmonai.errors import InputError, reading
from octmonai.io.containers import SeveralArraysError, open_stored
from octmonai.io.images.file import DAMAGED, ImageFile, grey, whole_range
from octmonai.io.metadata import ImageMetadata
from octmonai.io.stored import StoredArray

WITH_VARIABLES = (".mat", ".h5", ".hdf5", ".hdf")
_MICROMETRES = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6, "meter": 1e6} | dict.fromkeys(
    ("micron", "microns", "um", "\\u00B5m", "\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m"), 1.0
)


def open_npy(path: Path) -> list[ImageFile]:
    stored, beside = open_stored(path), path.with_suffix(".json")
    ours = (
        beside.is_file()
        and beside.stat().st_size < 2**16
        and ImageMetadata.parse(beside.read_bytes())
    )
    return [_volume(stored, ours or ImageMetadata(), flipped=stored.transposed)]


def open_variable(path: Path, name: str = "intensity") -> list[ImageFile]:
    """A MATLAB or HDF5 file's only array, or else the one that is called `name`.

    MATLAB's axes are (depth, aline, bscan), and HDF5's (bscan, depth, aline).
    """
    if (several := variables(path)) and name not in several:
        raise InputError(
            f"{path} holds the arrays {', '.join(several)}. Save one alone, or call it {name}."
        )
    stored = open_stored(path, several.get(name))
    volume = _volume(stored, ImageMetadata(), flipped=False)
    if not stored.transposed:
        return [volume]
    bscans, alines, depths = volume.shape
    return [replace(volume, shape=(bscans, depths, alines), read=lambda at: volume.read(at).T)]


def variables(path: Path) -> dict[str, str]:
    """The arrays of a MATLAB or HDF5 file that has several, by their own name in lower case."""
    try:
        open_stored(path)
    except SeveralArraysError as error:
        return {name.rpartition("/")[2].lower(): name for name in error.names}
    return {}


def open_tiff(path: Path) -> list[ImageFile]:
    import tifffile

    stored = open_stored(path)
    with reading(path, DAMAGED), tifffile.TiffFile(path) as file:
        page, imagej = file.pages.first, file.imagej_metadata or {}
        metadata = ImageMetadata.parse(imagej.get("Info")) or ImageMetadata()
        # ImageJ keeps our comment as it was, whatever is then done to the image.
        if any(sizes := _ome_sizes(file) if file.is_ome else _imagej_sizes(file)):
            pairs = zip(sizes, metadata.spacing_um, strict=True)
            same = all((a and b and abs(a / b - 1) < 1e-4) or a == b for a, b in pairs)
            metadata = metadata if same else metadata.changed(spacing_um=sizes)
        colour_axis, palette = page.axes.find("S"), page.colormap if page.photometric == 3 else None
        inverted = (
            page.photometric == 0
            and stored.fetch((slice(0, 1),) * len(stored.shape)).dtype.kind == "u"
        )

    planes = stored.planes(0)

    def pixels(index: int) -> np.ndarray:
        plane = planes(index)[0]
        if palette is not None:
            return (palette.T[plane] >> 8).astype(np.uint8)
        plane = np.moveaxis(plane, colour_axis, -1) if colour_axis >= 0 else plane
        return ~plane if inverted else plane

    shape = (stored.shape[0], page.imagelength, page.imagewidth)
    return [_described(stored, shape, pixels, metadata)]


def _imagej_sizes(file: Any) -> tuple[float | None, ...]:
    """In µm: between B-scans, in depth and between A-lines. Each axis may have its own unit."""
    stated = file.imagej_metadata or {}
    units = (stated.get(key, stated.get("unit")) for key in ("zunit", "yunit", "unit"))
    across, down = file.pages.first.resolution
    sizes = stated.get("spacing", 0), down and 1 / down, across and 1 / across
    return tuple(
        _MICROMETRES.get(str(u), 0) * size or None for u, size in zip(units, sizes, strict=True)
    )


def _ome_sizes(file: Any) -> tuple[float | None, ...]:
    pixels = ElementTree.fromstring(file.ome_metadata).find(".//{*}Pixels")
    stated = {} if pixels is None else pixels.attrib
    return tuple(
        float(stated.get(f"PhysicalSize{axis}", 0))
        * _MICROMETRES.get(stated.get(f"PhysicalSize{axis}Unit", "um"), 0)
        or None
        for axis in "ZYX"
    )


def nifti_comment(path: Path) -> ImageMetadata | None:
    """Ours, if the file has one."""
    import nibabel

    with reading(path, DAMAGED):
        extensions = nibabel.load(path).header.extensions  # type: ignore[attr-defined]
    comments = (bytes(each.content).rstrip(b"\0") for each in extensions if each.get_code() == 6)
    return next(filter(None, map(ImageMetadata.parse, comments)), None)


def open_nifti(path: Path) -> list[ImageFile]:
    """Voxel axes x, y and z are the A-lines, the depths and the B-scans."""
    import nibabel

    stored = open_stored(path)
    if stored.shape[-1] == 1 and sum(size > 1 for size in stored.shape) > 1:
        raise InputError(
            f"{path} has shape {stored.shape[::-1]}, so its first axis is a channel and not the "
            "A-lines. Save it without that axis."
        )
    with reading(path, DAMAGED):
        header: Any = nibabel.load(path).header  # type: ignore[attr-defined]
        ours = nifti_comment(path)
        metadata, columns = ours or ImageMetadata(), header.get_best_affine()[:3, 2::-1]
        sizes = np.linalg.norm(columns, axis=0)
        # Most writers leave the unit out. A depth of some micrometres says that they meant mm.
        if unit := _MICROMETRES.get(header.get_xyzt_units()[0], 1e3 * (5e-4 < sizes[1] < 0.05)):
            bscan, depth, aline = (float(f"{unit * size:.6g}") for size in sizes)
            known = ours.spacing_um[0] if ours else len(stored.shape) > 2 and stored.shape[-3] > 1
            metadata = metadata.changed(spacing_um=(bscan if known else None, depth, aline))
        if header["sform_code"] or header["qform_code"]:
            origin = header.get_best_affine()[:3, 3] * [-1, -1, 1] * (unit or 1e3) / 1e3
            metadata = metadata.changed(origin_mm=(origin + 0).tolist())
            metadata = metadata.changed(
                directions=((columns / sizes).T * [-1, -1, 1] + 0).round(6).tolist()
            )
    return [_volume(stored, metadata, flipped=False)]


def _volume(stored: StoredArray, metadata: ImageMetadata, flipped: bool) -> ImageFile:
    """`flipped` says that the axes lie in storage as (aline, depth, bscan)."""
    shape = stored.shape[::-1] if flipped else stored.shape
    if len(shape) < 2 or any(size > 1 for size in shape[:-3]):
        raise InputError(
            f"{stored.path} has shape {shape}, not (bscan, depth, aline). Save one volume."
        )
    volume = (1, *shape)[-3:]
    axis = 2 if flipped else len(shape) - 3
    planes = stored.planes(axis) if len(shape) > 2 else stored.planes(0, stored.shape[0])

    def read(index: int) -> np.ndarray:
        return (planes(index).T if flipped else planes(index)).reshape(volume[1:])

    return _described(stored, volume, read, metadata)


def _described(
    stored: StoredArray, shape: Any, read: Callable[[int], np.ndarray], metadata: ImageMetadata
) -> ImageFile:
    def native(index: int) -> np.ndarray:
        image = read(index)
        if image.dtype.kind not in "uif" or not np.isfinite(image).all():
            raise InputError(f"{stored.path} holds complex or NaN values. Save real intensities.")
        half = image.dtype.kind == "f" and image.dtype.itemsize == 2  # which few formats have
        return image.astype(np.float32 if half else image.dtype.newbyteorder("="), copy=False)

    file = ImageFile(
        stored.path, stored.format, shape, lambda at: grey(native(at), stored.path), metadata
    )
    first = native(0)
    metadata = metadata.changed(levels=metadata.levels or whole_range(first.dtype))
    return replace(file, metadata=metadata, colours=native if first.ndim > 2 else None)
