"""Images in NumPy, TIFF and NIfTI files."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import InputError, reading
from octmonai.io.containers import open_stored
from octmonai.io.facts import Facts
from octmonai.io.images.file import DAMAGED, ImageFile, grey, whole_range
from octmonai.io.stored import Stored

_MICROMETRES = {"mm": 1e3, "meter": 1e6, "micron": 1.0, "um": 1.0, "\\u00B5m": 1.0, "µm": 1.0}


def open_npy(path: Path) -> list[ImageFile]:
    stored, beside = open_stored(path), path.with_suffix(".json")
    ours = beside.is_file() and beside.stat().st_size < 2**16 and Facts.parse(beside.read_bytes())
    return [_volume(stored, ours or Facts(), flipped=stored.transposed)]


def open_tiff(path: Path) -> list[ImageFile]:
    import tifffile

    stored = open_stored(path)
    with reading(path, DAMAGED), tifffile.TiffFile(path) as file:
        page, imagej = file.pages.first, file.imagej_metadata or {}
        if imagej.get("channels", 1) > 1:
            raise InputError(f"{path} has several channels. Save the intensity alone.")
        facts = Facts.parse(imagej.get("Info")) or Facts()
        if not facts.description and (unit := _MICROMETRES.get(imagej.get("unit", ""))):
            aline, depth = (unit / dots for dots in page.resolution)
            facts = Facts(spacing_um=(unit * imagej.get("spacing", 0) or None, depth, aline))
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
    return [_described(stored, shape, pixels, facts)]


def open_nifti(path: Path) -> list[ImageFile]:
    """Voxel axes x, y and z are the A-lines, the depths and the B-scans."""
    import nibabel

    stored = open_stored(path)
    with reading(path, DAMAGED):
        header: Any = nibabel.load(path).header  # type: ignore[attr-defined]
        comments = (
            Facts.parse(bytes(e.content).rstrip(b"\0"))
            for e in header.extensions
            if e.get_code() == 6
        )
        ours = next(filter(None, comments), None)
        facts, columns = ours or Facts(), header.get_best_affine()[:3, 2::-1]
        sizes = np.linalg.norm(columns, axis=0)
        # Most writers leave the unit out. A depth of some micrometres says that they meant mm.
        if unit := _MICROMETRES.get(header.get_xyzt_units()[0], 1e3 * (5e-4 < sizes[1] < 0.05)):
            bscan, depth, aline = (float(f"{unit * size:.6g}") for size in sizes)
            known = ours.spacing_um[0] if ours else len(stored.shape) > 2 and stored.shape[-3] > 1
            facts = facts.changed(spacing_um=(bscan if known else None, depth, aline))
        if header["sform_code"] or header["qform_code"]:
            origin = header.get_best_affine()[:3, 3] * [-1, -1, 1] * (unit or 1e3) / 1e3
            facts = facts.changed(origin_mm=(origin + 0).tolist())
            facts = facts.changed(
                directions=((columns / sizes).T * [-1, -1, 1] + 0).round(6).tolist()
            )
    return [_volume(stored, facts, flipped=False)]


def _volume(stored: Stored, facts: Facts, flipped: bool) -> ImageFile:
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

    return _described(stored, volume, read, facts)


def _described(
    stored: Stored, shape: Any, read: Callable[[int], np.ndarray], facts: Facts
) -> ImageFile:
    def native(index: int) -> np.ndarray:
        image = read(index)
        if image.dtype.kind not in "uif" or not np.isfinite(image).all():
            raise InputError(f"{stored.path} holds complex or NaN values. Save real intensities.")
        half = image.dtype.kind == "f" and image.dtype.itemsize == 2  # which few formats have
        return image.astype(np.float32 if half else image.dtype.newbyteorder("="), copy=False)

    file = ImageFile(
        stored.path, stored.format, shape, lambda at: grey(native(at), stored.path), facts
    )
    first = native(0)
    facts = facts.changed(levels=facts.levels or whole_range(first.dtype))
    return replace(file, facts=facts, colours=native if first.ndim > 2 else None)
