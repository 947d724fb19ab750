"""Formats that hold the values themselves: a header, then the B-scans one after another."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np

from octmonai.io.atomic import atomic
from octmonai.io.overwriting import IMAGE
from octmonai.io.writers.volume import Volume, Write


def start_npy(file: BinaryIO, shape: tuple[int, ...], dtype: np.dtype | str) -> None:
    """Write the header of a `.npy` file, which the values then follow in order."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)


@contextmanager
def npy(path: Path, volume: Volume) -> Iterator[Write]:
    with atomic(path, IMAGE) as target, target.open("wb") as file:
        start_npy(file, volume.shape, volume.dtype.newbyteorder("<"))
        yield lambda image: file.write(volume.raw(image))


@contextmanager
def described_npy(path: Path, volume: Volume) -> Iterator[Write]:
    """With the metadata, for which the format has no place, in a `.json` file of the same name."""
    with npy(path, volume) as write, atomic(path.with_suffix(".json"), IMAGE) as metadata:
        metadata.write_text(volume.metadata.model_dump_json(indent=1) + "\n", "utf-8")
        yield write


@contextmanager
def nifti(path: Path, volume: Volume) -> Iterator[Write]:
    import nibabel
    from isal.igzip import IGzipFile

    kind = nibabel.Nifti1Header if max(volume.shape) < 2**15 else nibabel.Nifti2Header
    header = kind(endianness="<")
    header.set_data_shape(volume.shape[::-1])
    header.set_data_dtype(volume.dtype)
    if all(volume.metadata.spacing_um[1:]):
        header.set_xyzt_units("mm")
    affine = volume.metadata.affine()[:, [2, 1, 0, 3]]
    header.set_qform(affine, "aligned")
    header.set_sform(affine, "aligned")
    header["descrip"] = volume.metadata.description.encode("ascii", "replace")[:79]
    header.extensions.append(
        nibabel.nifti1.Nifti1Extension("comment", volume.metadata.model_dump_json().encode())
    )
    header.write_to(start := BytesIO())
    with atomic(path, IMAGE) as target, target.open("wb") as file, ExitStack() as zipped:
        write = file.write
        if path.suffix.lower() == ".gz":  # ISA-L deflates several times as fast as zlib
            write = zipped.enter_context(IGzipFile("", "wb", 1, file, mtime=0)).write
        write(start.getbuffer())
        yield lambda image: write(volume.raw(image))


@contextmanager
def tiff(path: Path, volume: Volume) -> Iterator[Write]:
    import tifffile

    if volume.dtype.str[1:] not in ("u1", "u2", "i2"):  # ImageJ knows few types
        volume = replace(volume, dtype=np.dtype("<f4"))
    bscan, depth, aline = volume.metadata.spacing_um
    metadata: dict[str, object] = {"axes": "ZYX", "Info": volume.metadata.model_dump_json()}
    if depth:
        metadata |= {"unit": "um"} if aline else {"unit": "pixel", "yunit": "um"}
        metadata |= {"spacing": bscan, "zunit": "um"} if bscan else {"zunit": "pixel"}
    with atomic(path, IMAGE) as target:
        place = tifffile.imwrite(
            target,
            shape=volume.shape,
            dtype=volume.dtype,
            byteorder="<",
            imagej=True,
            # ImageJ's own form of a stack that is too large for TIFF's 32-bit offsets.
            truncate=volume.dtype.itemsize * math.prod(volume.shape) > 2**32 - 2**28,
            resolution=(1 / (aline or 1), 1 / depth) if depth else None,
            metadata=metadata,
            returnoffset=True,
        )
        assert place is not None
        with target.open("r+b") as file:
            file.seek(place[0])
            yield lambda image: file.write(volume.raw(image))
