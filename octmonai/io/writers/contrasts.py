"""A folder of polarization images: an array for each, and colour overlays."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.io.metadata import ImageMetadata, IntensityScale
from octmonai.io.writers.arrays import described_npy
from octmonai.io.writers.pictures import encode_png, numbered_at
from octmonai.io.writers.volume import Volume
from octmonai.signal.contrasts import SHOWN, overlay, tissue_mask


@contextmanager
def contrast_arrays(
    paths: Mapping[str, Path],
    shape: tuple[int, int, int],
    metadata: ImageMetadata,
    dtype: str = "<f4",
) -> Iterator[Callable[[Mapping[str, np.ndarray]], None]]:
    """A function to call with each B-scan's images by name. `metadata` are the intensity's."""
    with ExitStack() as files:
        writers = {}
        for name, path in paths.items():
            kind = SHOWN.get(name.removesuffix("_uncertainty"))
            levels = IntensityScale(scale="display", range=kind.range) if kind else metadata.levels
            what = kind.title if kind else name
            what += ", standard deviation" * name.endswith("_uncertainty")
            own = metadata.changed(levels=levels, description=f"{what}, {metadata.description}")
            writers[name] = files.enter_context(
                described_npy(path, Volume(shape, own, np.dtype(dtype)))
            )

        def write(images: Mapping[str, np.ndarray]) -> None:
            for name, writer in writers.items():
                writer(images[name])

        yield write


def save_overlays(
    paths: Mapping[str, Path],
    place: tuple[int, int],
    picture: np.ndarray,
    images: Mapping[str, np.ndarray],
    description: str,
    stamp: str = "",
) -> None:
    """B-scan `place[0]` of `place[1]`, for each name in `paths`. `stamp` is drawn in a corner."""
    mask = images["mask"] if "mask" in images else tissue_mask(picture)
    for name, path in paths.items():
        drawn = stamped(overlay(picture, mask, images[name], SHOWN[name]), stamp)
        path.parent.mkdir(parents=True, exist_ok=True)
        numbered_at(path, *place).write_bytes(encode_png(np.asarray(drawn), description))


def stamped(pixels: np.ndarray, stamp: str) -> Any:
    from PIL import Image, ImageDraw

    drawn = Image.fromarray(pixels)
    ImageDraw.Draw(drawn).text((3, drawn.height - 13), stamp, "white")
    return drawn
