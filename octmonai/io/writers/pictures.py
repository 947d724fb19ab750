"""PNG: a file for each B-scan."""

import io
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import InputError
from octmonai.io.atomic import staging
from octmonai.io.overwriting import IMAGE
from octmonai.io.writers.volume import Volume, Write
from octmonai.signal.picking import evenly
from octmonai.threads import overlapped

_HEADER_BYTES = 33  # the signature and the first chunk, which any other may follow


def numbered(path: Path, bscans: int) -> list[Path]:
    return [numbered_at(path, index, bscans) for index in range(bscans)]


def numbered_at(path: Path, index: int, bscans: int) -> Path:
    digits = max(len(str(bscans - 1)), 4)
    return path.with_stem(f"{path.stem}_{index:0{digits}d}") if bscans > 1 else path


def encode_png(pixels: np.ndarray, description: str, spacing: bytes = b"") -> bytes:
    """Grey or RGB. Pillow tries every filter on every row, which takes several times as long."""
    from imagecodecs import PNG, png_encode
    from PIL.PngImagePlugin import putchunk

    # Speckle in grey has no repeats to find, but a colour map's few colours have.
    grey: dict[str, Any] = {"strategy": PNG.STRATEGY.RLE, "filter": PNG.FILTER.AVG}
    how = grey if pixels.ndim == 2 else {"filter": PNG.FILTER.NONE}
    encoded, chunks = bytes(png_encode(np.ascontiguousarray(pixels), 1, **how)), io.BytesIO()
    # An international text chunk, not compressed and in no named language.
    putchunk(chunks, b"iTXt", b"Description" + bytes(5) + description.encode())
    if spacing:
        putchunk(chunks, b"pHYs", spacing)
    return encoded[:_HEADER_BYTES] + chunks.getvalue() + encoded[_HEADER_BYTES:]


@contextmanager
def png(path: Path, volume: Volume) -> Iterator[Write]:
    bscans = volume.shape[0]
    if (beyond := numbered(path, max(bscans + 1, 2))[bscans if bscans > 1 else 0]).exists():
        raise InputError(
            f"{beyond} would pass for part of this volume. Delete it, or choose another name."
        )
    (_, depth, aline), spacing = volume.metadata.spacing_um, b""
    if depth and aline:
        per_metre = (min(round(1e6 / size), 2**31 - 1) for size in (aline, depth))
        spacing = struct.pack(">IIB", *per_metre, 1)
    dtype = np.uint16 if volume.dtype.itemsize == 2 else np.uint8
    encode = partial(encode_png, description=volume.picture_metadata(), spacing=spacing)

    def save(encoded: bytes) -> None:
        (stage / next(names)).write_bytes(encoded)

    all_names = [file.name for file in numbered(path, bscans)]
    names = iter(all_names)
    with staging(path.parent, IMAGE, all_names) as stage, overlapped(encode, save) as put:
        yield lambda image: put(volume.grey_levels(image, dtype))


def chosen_overlays(bscans: int, which: str = "some") -> Sequence[int]:
    """The B-scans that get an overlay: `"all"`, or `"some"`, which is up to 16 evenly spread."""
    if which not in ("some", "all"):
        raise InputError(f"overlays is {which!r}. Choose some or all.")
    return range(bscans) if which == "all" else evenly(bscans, 16)
