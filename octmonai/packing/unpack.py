"""From an `.octz` file back to the stored values and their scanner profile."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, get_args

import numpy as np

from octmonai.errors import InputError, note
from octmonai.io.atomic import protect, staging
from octmonai.io.fringes.headerless import HEADERLESS_SUFFIXES
from octmonai.io.overwriting import Kind, overwriting
from octmonai.io.recordings.packed import PackedFile
from octmonai.io.recordings.sidecars import profile_beside, references_beside
from octmonai.io.writers.arrays import start_npy
from octmonai.packing.codec.payloads import interleaved, stored_type
from octmonai.scanner import Scanner
from octmonai.scanner.profile import Storage
from octmonai.threads import in_order

UNPACKED_SUFFIXES = (".npy", *HEADERLESS_SUFFIXES)


class Unpacked(NamedTuple):
    values: np.ndarray  # (bscan, aline, sample), with any channels interleaved as they were
    scanner: Scanner


def unpack(
    path: str | PathLike[str], bscans: tuple[int, int] | None = None, salvage: bool = False
) -> Unpacked:
    """The values and profile of a packed file, or of its B-scans `(first, end)` alone.

    Lost B-scans are refused, unless `salvage` is set: then they are zeros, and the profile names
    them as `lost_bscans`.
    """
    part = _Part(Path(path), bscans)
    if part.lost and not salvage:
        raise InputError(
            f"{path} is damaged: {part.file.damage}. Send it again, or set salvage=True."
        )
    if part.file.damage:
        note(f"{path} is damaged: {part.file.damage}.")
    if part.file.form.references and len(part.indices) > 1:
        note(f"{path} has a reference for each B-scan. Only open_recording applies them all.")
    values = np.zeros(part.shape, part.dtype)
    for place, bscan in part.read():
        values[place] = bscan
    return Unpacked(values, part.scanner())


def unpack_to(
    path: str | PathLike[str],
    out: str | PathLike[str],
    bscans: tuple[int, int] | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Stream the values into a `.npy` or headerless file, with the profile beside it.

    Of a damaged file it writes every intact B-scan in its place, and then raises `InputError`.
    """
    part, out = _Part(Path(path), bscans), Path(out)
    suffix, (_, alines, _) = out.suffix.lower(), part.shape
    if suffix not in UNPACKED_SUFFIXES:
        raise InputError(
            f"{out} names no format of raw fringes. End it in {', '.join(UNPACKED_SUFFIXES)}; "
            "`octmonai reconstruct` makes images."
        )
    layout: dict[str, Any] = {"alines": alines}
    if suffix != ".npy":
        if part.dtype.name not in get_args(Storage):
            raise InputError(f"{path} holds {part.dtype.name} values. Unpack it to .npy.")
        layout["dtype"] = part.dtype.name
        layout["byte_order"] = "big" if part.dtype.str[0] == ">" else "little"
    written = [out, profile_beside(out), references_beside(out)]
    protect([part.file.path], *written)
    kind = Kind("unpacked recording", str(part.file.form), len(part.indices) - len(part.lost))
    with overwriting(overwrite), staging(out.parent, kind, [p.name for p in written]) as stage:
        target = stage / out.name
        _write_values(part, target)
        profile_beside(target).write_text(part.scanner().replace(**layout).to_yaml(), "utf-8")
        if part.file.form.references:
            with references_beside(target).open("wb") as file:
                file.writelines(part.file.reference(index).tobytes() for index in part.indices)
        else:
            written.pop().unlink(missing_ok=True)  # an earlier recording's would be applied
    if part.lost or (part.file.damage and bscans is None):
        zeros = ", and the lost ones are zeros" * bool(part.lost)
        raise InputError(
            f"{path} is damaged: {part.file.damage}. {out} has every intact B-scan{zeros}. "
            "Send it again."
        )
    return written


def _write_values(part: "_Part", target: Path) -> None:
    with target.open("wb") as file:
        if target.suffix.lower() == ".npy":
            start_npy(file, part.shape, part.dtype)
        start, size = file.tell(), part.dtype.itemsize * part.shape[1] * part.shape[2]
        for place, bscan in part.read():
            file.seek(start + place * size)
            file.write(np.ascontiguousarray(bscan, part.dtype).data)
        file.truncate(start + part.shape[0] * size)


class _Part:
    """A run of a packed file's B-scans."""

    def __init__(self, path: Path, bscans: tuple[int, int] | None) -> None:
        self.file = file = PackedFile(path)
        first, end = bscans or (0, file.bscans)
        if not 0 <= first < end <= file.bscans:
            raise InputError(
                f"{path} has no B-scans from {first} up to {end}. Give a first and an end within "
                f"0 and {file.bscans}; the end is left out."
            )
        self.indices, form = range(first, end), file.form
        self.lost = [index - first for index in self.indices if index in file.lost]
        if len(self.lost) == len(self.indices):
            raise InputError(f"{path} is damaged: {file.damage}. Send it again.")
        self.shape = (end - first, form.alines, form.samples * form.channels)
        self.dtype = stored_type(form)
        # One B-scan proves the declared size before room is made for all of them.
        file.read(next(index for index in self.indices if index not in file.lost), 1)
        if file.packing_noise_db is not None:
            note(f"{path} is LOSSY: its values are near the recorded ones, not equal to them.")

    def read(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each intact B-scan and its place in this part."""

        def one(index: int) -> tuple[int, np.ndarray]:
            return index - self.indices[0], interleaved(self.file.read(index))

        return in_order(one, (index for index in self.indices if index not in self.file.lost))

    def scanner(self) -> Scanner:
        file, first, form = self.file, self.indices[0], self.file.form
        scanner = file.profile or Scanner(samples=form.samples, channels=form.channels)
        keys: dict[str, Any] = {"lost_bscans": self.lost} if self.lost else {}
        if file.packing_noise_db is not None:
            keys["packing_noise_db"] = file.packing_noise_db
        if form.references:
            keys["reference"] = file.reference(first)
        if first % scanner.repeats or len(self.indices) % scanner.repeats:
            note("These B-scans are no whole runs of repeats, so they will not be averaged.")
            keys["repeats"] = 1
        if scanner.bidirectional and first % 2:
            note("The first of these B-scans was scanned backward, so all will be mirrored.")
        return scanner.replace(**keys) if keys else scanner
