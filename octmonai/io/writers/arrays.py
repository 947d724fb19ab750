"""Formats that hold the values themselves: a header, then the B-scans one after another."""

import math
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import numpy as np

from octmonai.io.atomic import atomic
from octmonai.io.marks import IMAGE
from octmonai.io.writers.volume import Volume, Write
from octmonai.threads import overlapped

_GZIP_HEADER = b"\x1f\x8b\x08" + bytes(6) + b"\xff"  # deflate, with no name, time or system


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
    """With the facts, for which the format has no place, in a `.json` file of the same name."""
    with npy(path, volume) as write, atomic(path.with_suffix(".json"), IMAGE) as facts:
        facts.write_text(volume.facts.model_dump_json(indent=1) + "\n", "utf-8")
        yield write


@contextmanager
def nifti(path: Path, volume: Volume) -> Iterator[Write]:
    import nibabel

    kind = nibabel.Nifti1Header if max(volume.shape) < 2**15 else nibabel.Nifti2Header
    header = kind(endianness="<")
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
    header.write_to(start := BytesIO())
    zipped = path.suffix.lower() == ".gz"
    with (
        atomic(path, IMAGE) as target,
        target.open("wb") as file,
        _gzipped(file) if zipped else nullcontext(file.write) as write,
    ):
        write(start.getbuffer())
        yield lambda image: write(volume.raw(image))


@contextmanager
def _gzipped(file: BinaryIO) -> Iterator[Callable[[memoryview], None]]:
    """One gzip stream, whose pieces are deflated apart so that every core can help."""
    checksum = size = 0

    def deflate(piece: bytes) -> bytes:
        # Speckle has no repeated strings but runs, and searching for them takes most of the time.
        coder = zlib.compressobj(1, wbits=-15, memLevel=9, strategy=zlib.Z_RLE)
        return coder.compress(piece) + coder.flush(zlib.Z_SYNC_FLUSH)

    file.write(_GZIP_HEADER)
    with overlapped(deflate, file.write) as put:

        def write(piece: memoryview) -> None:
            nonlocal checksum, size
            checksum, size = zlib.crc32(piece, checksum), size + piece.nbytes
            put(piece.tobytes())

        yield write
    file.write(zlib.compress(b"", wbits=-15) + struct.pack("<II", checksum, size % 2**32))


@contextmanager
def tiff(path: Path, volume: Volume) -> Iterator[Write]:
    import tifffile

    if volume.dtype.str[1:] not in ("u1", "u2", "i2"):  # ImageJ knows few types
        volume = replace(volume, dtype=np.dtype("<f4"))
    bscan, depth, aline = volume.facts.spacing_um
    metadata: dict[str, object] = {"axes": "ZYX", "Info": volume.facts.model_dump_json()}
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
