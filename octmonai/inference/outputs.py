"""The files that a whole recording is reconstructed or restored into."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import numpy as np

from octmonai.io.atomic import protect
from octmonai.io.writers import Volume, Write, files_written, image_format, image_writer
from octmonai.recordings import Recording
from octmonai.signal.display import to_picture, with_levels
from octmonai.signal.reconstruction import reconstruct_volume

WHITE_UNCERTAINTY_DB = 10


def save_reconstruction(recording: Recording, out: Path, bits: int | None = None) -> None:
    scanner = recording.scanner_at(bits)
    with open_images(recording, out, "reconstructed") as write:
        for chunk in recording.chunks(bits):
            for image in reconstruct_volume(chunk, scanner):
                write(image)


def open_images(
    recording: Recording,
    out: Path,
    how: str,
    also_read: Sequence[Path] = (),
    levels_from: np.ndarray | None = None,
) -> AbstractContextManager[Write]:
    """A writer of dBFS images. Pictures without a `display_db` take it from `levels_from`, or
    else from the recording."""
    scanner = recording.scanner
    if image_format(out) == ".png":
        scanner = (
            recording.scanner_with_levels()
            if levels_from is None
            else with_levels(scanner, levels_from)
        )
    return _open(recording, out, f"dBFS, {how}", partial(to_picture, scanner=scanner), also_read)


def open_uncertainty(
    recording: Recording, out: Path, also_read: Sequence[Path] = ()
) -> AbstractContextManager[Write]:
    def picture(deviation: np.ndarray) -> np.ndarray:
        return np.clip(deviation[recording.scanner.shown] / WHITE_UNCERTAINTY_DB, 0, 1)

    return _open(recording, out, "expected error, standard deviation in dB", picture, also_read)


def _open(
    recording: Recording,
    out: Path,
    description: str,
    picture: Callable[[np.ndarray], np.ndarray],
    also_read: Sequence[Path],
) -> AbstractContextManager[Write]:
    protect([*recording.inputs, *also_read], *files_written(out, len(recording)))
    scanner = recording.scanner
    description += ", of simulated fringes" * scanner.simulated
    return image_writer(
        out, Volume(recording.image_shape, description, scanner.spacing_um, picture)
    )
