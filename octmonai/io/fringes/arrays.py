"""Fringes in general array formats, in whichever order of axes `samples` settles."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from octmonai.errors import InputError
from octmonai.io.containers import open_stored
from octmonai.io.fringes.file import FringeFile
from octmonai.io.images.pictures import open_picture
from octmonai.io.stored import StoredArray
from octmonai.scanner import Scanner

PICTURE_SUFFIXES = (".bmp", ".png")  # a camera's raw frame, with a row for each A-line


def open_values(path: Path, variable: str | None = None) -> StoredArray:
    """The array in a container, or a picture's rows."""
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        return open_stored(path, variable)
    (file,) = open_picture(path)
    return StoredArray(path, file.format, file.shape[1:], lambda at: file.read(0)[at])


def open_array(path: Path, scanner: Scanner) -> FringeFile:
    stored = open_values(path, scanner.variable)
    if one := _one_channel(stored, scanner):
        stored, scanner = one, scanner.replace(channels=1, channel=0)
    axes = _name_axes(stored, scanner)
    sizes = {name: stored.shape[axis] for name, axis in axes.items()}
    bscans, alines = sizes.get("bscan", 1), sizes.get("aline", 1)
    across, thickness = axes.get("bscan", axes.get("aline")), 1 if "bscan" in axes else alines
    if "bscan" not in axes and scanner.alines and alines > scanner.alines:
        if alines % scanner.alines:
            raise InputError(
                f"{path} has {alines} A-lines, which are no whole B-scans of {scanner.alines}. "
                "Correct alines in the scanner profile."
            )
        bscans, alines = alines // scanner.alines, scanner.alines  # one long list of A-lines
        thickness = alines
    planes = (
        stored.planes(0, stored.shape[0]) if across is None else stored.planes(across, thickness)
    )

    def read(index: int) -> np.ndarray:
        lines = np.moveaxis(planes(index), axes["sample"], -1)
        return lines.reshape(alines, scanner.samples, scanner.channels)[..., scanner.channel]

    return FringeFile(path, stored.format, (bscans, alines, scanner.samples), read)


def _one_channel(stored: StoredArray, scanner: Scanner) -> StoredArray | None:
    """The profile's channel, if the array has an axis of them at one end."""
    shape, ends = stored.shape, (len(stored.shape) - 1, 0)[:: 1 if stored.transposed else -1]
    apart = len(shape) == 4 or scanner.samples * scanner.channels not in shape
    axis = next((end for end in ends if shape[end] == scanner.channels), None)
    if scanner.channels == 1 or not apart or axis is None:
        return None
    chosen = slice(scanner.channel, scanner.channel + 1)
    return replace(
        stored,
        shape=(*shape[:axis], *shape[axis + 1 :]),
        fetch=lambda at: stored.fetch((*at[:axis], chosen, *at[axis:])).squeeze(axis),
    )


def _name_axes(stored: StoredArray, scanner: Scanner) -> dict[str, int]:
    """Where the sample, A-line and B-scan axes lie in storage. Axes of length 1 do not count."""
    order = [axis for axis, size in enumerate(stored.shape) if size > 1]
    order = order[::-1] if stored.transposed else order
    shape, samples = tuple(stored.shape[axis] for axis in order), scanner.samples * scanner.channels
    fitting = [place for place, size in enumerate(shape) if size == samples]
    names: list[str] = list(scanner.axes or ())
    if len(names) == len(shape) + 1 and "bscan" in names:
        names.remove("bscan")
    wrong = names and (len(names) != len(shape) or names.index("sample") not in fitting)
    if not fitting or len(shape) > 3 or wrong:
        raise InputError(
            f"{stored.path} has shape {shape}, which is no (bscan, aline, {samples}) in "
            + (f"the order {names}" if wrong else "any order")
            + ". Correct samples or axes in the scanner profile."
        )
    if not names:
        if (
            len(fitting) > 1
            and stored.format.startswith(("NumPy", "PNG", "BMP"))
            and len(shape) - 1 in fitting
        ):
            fitting = [len(shape) - 1]  # our own documented order
        if len(fitting) > 1:
            raise InputError(
                f"{stored.path} has shape {shape}, so several axes could be the samples. "
                "Give their order in the scanner profile, as in axes: [sample, aline, bscan]."
            )
        # The B-scans are the axis farthest from the samples; if both are as far, the slowest.
        reverse = fitting[0] == 0 or (fitting[0] == 1 and len(shape) == 3 and stored.transposed)
        names = ["bscan", "aline"][3 - len(shape) :]
        if reverse and stored.format != "TIFF":  # whose pages are B-scans
            names.reverse()
        names.insert(fitting[0], "sample")
    return dict(zip(names, order, strict=True))
