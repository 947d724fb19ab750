"""PNG: a file for each B-scan."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from octmonai.errors import InputError
from octmonai.io.atomic import staging
from octmonai.io.overlap import overlapped
from octmonai.io.writers.volume import Volume, Write

_HEADER_BYTES = 33  # the signature and the first chunk, which any other may follow


def numbered(path: Path, bscans: int) -> list[Path]:
    return [numbered_at(path, index, bscans) for index in range(bscans)]


def numbered_at(path: Path, index: int, bscans: int) -> Path:
    digits = max(len(str(bscans - 1)), 4)
    return path.with_stem(f"{path.stem}_{index:0{digits}d}") if bscans > 1 else path


@contextmanager
def png(path: Path, volume: Volume) -> Iterator[Write]:
    from imagecodecs import PNG, png_encode
    from PIL.PngImagePlugin import putchunk

    bscans = volume.shape[0]
    if (beyond := numbered(path, max(bscans + 1, 2))[bscans if bscans > 1 else 0]).exists():
        raise InputError(
            f"{beyond} would pass for part of this volume. Delete it, or choose another name."
        )
    # An international text chunk, not compressed and in no named language.
    chunks = {b"iTXt": b"Description" + bytes(5) + volume.picture_facts().encode()}
    _, depth, aline = volume.facts.spacing_um
    if depth and aline:
        per_metre = (min(round(1e6 / size), 2**31 - 1) for size in (aline, depth))
        chunks[b"pHYs"] = struct.pack(">IIB", *per_metre, 1)
    dtype = np.uint16 if volume.dtype.itemsize == 2 else np.uint8

    def encode(picture: np.ndarray) -> bytes:
        # Pillow tries every filter on every row, which takes several times as long.
        return bytes(png_encode(picture, 1, strategy=PNG.STRATEGY.RLE, filter=PNG.FILTER.AVG))

    def save(encoded: bytes) -> None:
        with (stage / next(names).name).open("wb") as file:
            file.write(encoded[:_HEADER_BYTES])
            for name, content in chunks.items():
                putchunk(file, name, content)
            file.write(encoded[_HEADER_BYTES:])

    names = iter(numbered(path, bscans))
    with staging(path.parent) as stage, overlapped(encode, save) as put:
        yield lambda image: put(np.ascontiguousarray(volume.grey_levels(image, dtype)))
