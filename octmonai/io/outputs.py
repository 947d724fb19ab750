"""The files that a recording is reconstructed or restored into, or that images are converted to."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from octmonai.errors import InputError
from octmonai.io.atomic import protect, staging
from octmonai.io.metadata import ImageMetadata, IntensityScale
from octmonai.io.overwriting import IMAGE
from octmonai.io.pipes import is_pipe, pipe_writer
from octmonai.io.recordings import Images, Recording
from octmonai.io.writers import (
    Volume,
    Write,
    files_written,
    holds_pictures,
    image_format,
    image_writer,
)
from octmonai.signal.bscan import reconstruct_bscan, reconstruct_field
from octmonai.signal.display import with_levels
from octmonai.signal.quantisation import FULL_BITS, quantisation_db
from octmonai.signal.repeats import average_deviation, average_power

WHITE_UNCERTAINTY_DB = 10


def save_reconstruction(
    recording: Recording, out: Path, bits: int | None = None, laterality: str | None = None
) -> list[Path]:
    scanner = recording.scanner_at(bits)
    with image_output(recording, out, "reconstructed", laterality, bits=bits) as write:
        for image in recording.map(lambda codes: reconstruct_bscan(codes, scanner), bits):
            write(image)
    return files_written(out, len(recording) // recording.repeats)


def save_complex(
    recording: Recording, out: Path, bits: int | None = None, laterality: str | None = None
) -> list[Path]:
    scanner = recording.scanner_at(bits)
    metadata = _metadata(recording, "complex signal, 1 at full scale", None, laterality)
    volume = Volume(recording.image_shape, metadata, np.dtype("<c8"))
    with _output(out, volume, recording.inputs) as write:
        for field in recording.map(lambda codes: reconstruct_field(codes, scanner), bits):
            write(field)
    return [out]


def save_images(
    images: Images,
    out: Path,
    laterality: str | None = None,
    how: str = "converted",
    changed: Iterator[np.ndarray] | None = None,
    also_read: Sequence[Path] = (),
) -> list[Path]:
    """The images, or `changed` ones in their place, with all that is known about them."""
    metadata = images.metadata
    description = ", then ".join(filter(None, (metadata.description, how)))
    metadata = metadata.changed(
        description=description, laterality=laterality or metadata.laterality
    )
    volume = Volume(images.shape, metadata, images[0].dtype, identity=images.identity)
    with _output(out, volume, [*images.inputs, *also_read]) as write:
        for index in range(len(images)):
            if (image := images[index]).dtype != volume.dtype:
                raise InputError(
                    f"{images.locate(index)[0].path} holds {image.dtype}, but the first "
                    f"{volume.dtype}, so they make no one volume. Give --out a folder."
                )
            image = next(changed) if changed else image
            write(image.round() if image.dtype.kind == "f" != volume.dtype.kind else image)
    return files_written(out, len(images))


def image_output(
    recording: Recording,
    out: Path,
    how: str,
    laterality: str | None = None,
    also_read: Sequence[Path] = (),
    levels_from: np.ndarray | None = None,
    bits: int | None = None,
) -> AbstractContextManager[Write]:
    """A writer of dBFS images, one for each B-scan of the recording. Pictures without a
    `display_db` take it from `levels_from`, or else from the recording."""
    scanner = recording.scanner
    if holds_pictures(out):
        scanner = (
            recording.scanner_with_levels()
            if levels_from is None
            else with_levels(scanner, levels_from)
        )
    metadata = _metadata(
        recording,
        f"dBFS, {how}",
        IntensityScale(scale="dbfs", range=scanner.display_db),
        laterality,
    )
    if (coarse := scanner.replace(bit_depth=bits or scanner.bits, reference=None)).bits < FULL_BITS:
        metadata = metadata.changed(quantiser_db=round(quantisation_db(coarse), 1))
    return _averaged(recording, out, metadata, also_read, average_power)


def uncertainty_output(
    recording: Recording, out: Path, laterality: str | None = None, also_read: Sequence[Path] = ()
) -> AbstractContextManager[Write]:
    levels = IntensityScale(scale="display", range=(0, WHITE_UNCERTAINTY_DB))
    metadata = _metadata(recording, "expected error, standard deviation in dB", levels, laterality)
    return _averaged(recording, out, metadata, also_read, average_deviation)


def _metadata(
    recording: Recording, description: str, levels: IntensityScale | None, laterality: str | None
) -> ImageMetadata:
    metadata = ImageMetadata.of_scanner(recording.scanner, description, levels)
    return metadata.changed(
        description=metadata.description + recording.caveats, laterality=laterality
    )


@contextmanager
def _averaged(
    recording: Recording,
    out: Path,
    metadata: ImageMetadata,
    also_read: Sequence[Path],
    average: Callable[[np.ndarray, int], np.ndarray],
) -> Iterator[Write]:
    (bscans, *size), repeats = recording.image_shape, recording.repeats
    volume = Volume((bscans // repeats, size[0], size[1]), metadata, shown=recording.scanner.shown)
    waiting: dict[int, np.ndarray] = {}
    indices = itertools.count()
    with _output(out, volume, [*recording.inputs, *also_read]) as write:

        def gather(image: np.ndarray) -> None:
            waiting[next(indices)] = image
            if len(waiting) == repeats:
                # A lost B-scan is blank and would darken the average, so it counts only if all are.
                intact = [own for index, own in waiting.items() if index not in recording.lost]
                run = intact or [image]
                write(average(np.array(run), len(run))[0])
                waiting.clear()

        yield write if repeats == 1 else gather


def _output(out: Path, volume: Volume, inputs: Sequence[Path]) -> AbstractContextManager[Write]:
    if is_pipe(out):
        return _to_pipe(out, volume)
    protect(inputs, *files_written(out, max(volume.shape[0], 1)))
    if not volume.shape[0]:
        return _of_unknown_length(out, volume)
    return image_writer(out, volume)


@contextmanager
def _to_pipe(out: Path, volume: Volume) -> Iterator[Write]:
    floats = volume if volume.dtype.kind == "c" else replace(volume, dtype=np.dtype("<f4"))
    with pipe_writer(out) as write:
        yield lambda image: write(floats.raw(image).tobytes())


@contextmanager
def _of_unknown_length(out: Path, volume: Volume) -> Iterator[Write]:
    """Headers state the length, so the B-scans wait in a temporary file beside the result."""
    image_format(out)
    with staging(out.parent, IMAGE, [out.name]) as stage, TemporaryFile(dir=stage) as file:
        yield lambda image: file.write(volume.raw(image))
        size = math.prod(volume.shape[1:])
        count = file.tell() // (size * volume.dtype.itemsize)
        file.seek(0)
        with image_writer(
            stage / out.name, replace(volume, shape=(max(count, 1), *volume.shape[1:]))
        ) as write:
            if not count:
                raise InputError(
                    f"no whole image arrived for {out}. Check the sender, and repeats."
                )
            for _ in range(count):
                write(np.fromfile(file, volume.dtype, size).reshape(volume.shape[1:]))
