"""PNG: a file for each B-scan."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from octmonai.errors import InputError
from octmonai.io.atomic import staging
from octmonai.io.writers.volume import Volume, Write


def numbered(path: Path, bscans: int) -> list[Path]:
    return [numbered_at(path, index, bscans) for index in range(bscans)]


def numbered_at(path: Path, index: int, bscans: int) -> Path:
    digits = max(len(str(bscans - 1)), 4)
    return path.with_stem(f"{path.stem}_{index:0{digits}d}") if bscans > 1 else path


@contextmanager
def png(path: Path, volume: Volume) -> Iterator[Write]:
    from PIL import Image, PngImagePlugin

    bscans = volume.shape[0]
    if (beyond := numbered(path, max(bscans + 1, 2))[bscans if bscans > 1 else 0]).exists():
        raise InputError(
            f"{beyond} would pass for part of this volume. Delete it, or choose another name."
        )
    text = PngImagePlugin.PngInfo()
    text.add_text("Description", volume.picture_facts())
    _, depth, aline = volume.facts.spacing_um
    dpi = (25400 / aline, 25400 / depth) if depth and aline else None
    names, dtype = (
        iter(numbered(path, volume.shape[0])),
        np.uint16 if volume.dtype.itemsize == 2 else np.uint8,
    )
    with staging(path.parent) as stage:

        def write(image: np.ndarray) -> None:
            picture = Image.fromarray(volume.grey_levels(image, dtype))
            picture.save(stage / next(names).name, "PNG", pnginfo=text, dpi=dpi, compress_level=1)

        yield write
