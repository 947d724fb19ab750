"""PNG, JPEG and BMP."""

from pathlib import Path

import numpy as np

from octmonai.errors import reading
from octmonai.io.images.file import DAMAGED, ImageFile, check_size, grey, whole_range
from octmonai.io.metadata import ImageMetadata

_ORIENTATION = 0x0112


def open_picture(path: Path) -> list[ImageFile]:
    from PIL import Image, ImageOps

    with reading(path, DAMAGED), Image.open(path, formats=["PNG", "JPEG", "BMP"]) as header:
        check_size(path, header.height, header.width)
        kind, shape = header.format, header.size[::-1]
        metadata = ImageMetadata.parse(header.info.get("Description"))
        if kind != "PNG" and header.getexif().get(_ORIENTATION, 1) > 4:
            shape = shape[::-1]
    with path.open("rb") as file:
        deep = kind == "PNG" and file.read(25)[24] == 16

    def pixels(_: int) -> np.ndarray:
        with reading(path, DAMAGED):
            if deep:  # Pillow would cut 16-bit colour to 8 bits
                import imagecodecs

                return imagecodecs.png_decode(path.read_bytes())
            with Image.open(path) as picture:
                upright = picture if kind == "PNG" else ImageOps.exif_transpose(picture)
                return np.asarray(upright.convert("L" if upright.mode == "L" else "RGB"))

    # A picture's own dots per inch are a printer's, not a pixel size.
    metadata = (metadata or ImageMetadata()).changed(
        levels=whole_range(np.dtype("u2" if deep else "u1"))
    )
    return [
        ImageFile(
            path,
            str(kind),
            (1, *shape),
            lambda at: grey(pixels(at), path),
            metadata,
            colours=pixels,
        )
    ]
