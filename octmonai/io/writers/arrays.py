"""Formats that hold the values themselves: a header, then the B-scans one after another."""

import gzip
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from octmonai.io.atomic import atomic
from octmonai.io.writers.volume import Volume, Write


@contextmanager
def npy(path: Path, volume: Volume) -> Iterator[Write]:
    with atomic(path) as target, target.open("wb") as file:
        header = {
            "descr": volume.dtype.newbyteorder("<").str,
            "fortran_order": False,
            "shape": volume.shape,
        }
        np.lib.format.write_array_header_1_0(file, header)
        yield volume.raw(file)


@contextmanager
def described_npy(path: Path, volume: Volume) -> Iterator[Write]:
    """With the facts, for which the format has no place, in a `.json` file of the same name."""
    with npy(path, volume) as write, atomic(path.with_suffix(".json")) as facts:
        facts.write_text(volume.facts.model_dump_json(indent=1) + "\n", "utf-8")
        yield write


@contextmanager
def nifti(path: Path, volume: Volume) -> Iterator[Write]:
    import nibabel

    header = (nibabel.Nifti1Header if max(volume.shape) < 2**15 else nibabel.Nifti2Header)(
        endianness="<"
    )
    header.set_data_shape(volume.shape[::-1])
    header.set_data_dtype(volume.dtype)
    if all(volume.facts.spacing_um[1:]):
        header.set_xyzt_units("mm")
    affine = volume.facts.affine()[:, [2, 1, 0, 3]]
    header.set_qform(affine, "aligned")
    header.set_sform(affine, "aligned")
    header["descrip"] = volume.facts.description.encode("ascii", "replace")[:79]
    header.extensions.append(
        nibabel.nifti1.Nifti1Extension("comment", volume.facts.model_dump_json().encode())
    )
    zipped = path.suffix.lower() == ".gz"
    with (
        atomic(path) as target,
        gzip.GzipFile(target, "wb", 1, mtime=0) if zipped else target.open("wb") as file,
    ):
        header.write_to(file)
        yield volume.raw(file)


@contextmanager
def tiff(path: Path, volume: Volume) -> Iterator[Write]:
    import tifffile

    if volume.dtype.str[1:] not in ("u1", "u2", "i2"):  # ImageJ knows few types
        volume = replace(volume, dtype=np.dtype("<f4"))
    bscan, depth, aline = volume.facts.spacing_um
    metadata: dict[str, object] = {"axes": "ZYX", "Info": volume.facts.model_dump_json()}
    if depth and aline:
        metadata |= {"unit": "um"} | ({"spacing": bscan} if bscan else {"zunit": "pixel"})
    with atomic(path) as target:
        place = tifffile.imwrite(
            target,
            shape=volume.shape,
            dtype=volume.dtype,
            byteorder="<",
            imagej=True,
            # ImageJ's own form of a stack that is too large for TIFF's 32-bit offsets.
            truncate=volume.dtype.itemsize * math.prod(volume.shape) > 2**32 - 2**28,
            resolution=(1 / aline, 1 / depth) if depth and aline else None,
            metadata=metadata,
            returnoffset=True,
        )
        assert place is not None
        with target.open("r+b") as file:
            file.seek(place[0])
            yield volume.raw(file)
