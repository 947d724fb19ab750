"""The inputs in a folder as an imaging network delivers it, and a folder of results for each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from octmonai.errors import InputError
from octmonai.io.atomic import staging
from octmonai.io.batches import group_series
from octmonai.io.fringes import FRINGE_SUFFIXES
from octmonai.io.images.dicom_header import is_other_dicom
from octmonai.io.octz import is_packed
from octmonai.io.recordings import Recording, open_recording
from octmonai.io.recordings.finding import bare_name, files_under
from octmonai.io.recordings.opening import profile_files_of

DICOM_SUFFIXES = (".dcm", ".dicom")


class Delivery(NamedTuple):
    """One recording or series."""

    paths: list[Path]
    name: Path  # of its results' folder: its own path in the input, without the suffix


def delivered_fringes(root: Path) -> list[Delivery]:
    files, tables = _delivered_files(root, FRINGE_SUFFIXES), set()
    for path in files:
        with suppress(InputError, OSError):  # it is reported when its turn comes
            tables |= {table.resolve() for table in profile_files_of(None, path)}
    recordings = [path for path in files if path.resolve() not in tables]
    if not recordings:
        raise InputError(f"{root} holds no {', '.join(FRINGE_SUFFIXES)} files. Check --input.")
    return [Delivery([path], name) for path, name in _names(recordings, root).items()]


def delivered_images(root: Path, suffixes: tuple[str, ...] = DICOM_SUFFIXES) -> list[Delivery]:
    """A study comes with its photographs and reports, which are passed over."""
    scans = _delivered_files(root, suffixes)
    if all(map(is_other_dicom, scans)):
        raise InputError(f"{root} holds no OCT images ({', '.join(suffixes)}). Check --input.")
    return [
        Delivery(volume["image"], volume["name"]) for volume in group_series(_names(scans, root))
    ]


def open_delivered(path: Path, scanner: Path | None, fallback: Path) -> Recording:
    """By `scanner`; or else by the profile in or beside the file; or else by `fallback`."""
    if not (scanner or is_packed(path) or profile_files_of(None, path)) and fallback.is_file():
        scanner = fallback
    return open_recording(path, scanner)


@contextmanager
def results_of(delivery: Delivery, out: Path) -> Iterator[Path]:
    """A folder to write to, whose files appear under `out` together or not at all."""
    if any((out / delivery.name).glob("*.dcm")):
        raise InputError(
            f"{out / delivery.name} already holds results. Move them, or choose another output."
        )
    with staging(out) as stage:
        yield stage / delivery.name


def _delivered_files(root: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """At any depth, since gateways make a folder for each study and series."""
    if not root.exists():
        raise InputError(f"{root} does not exist. Name the input with --input.")
    return files_under(root, suffixes) if root.is_dir() else [root]


def _names(paths: Sequence[Path], root: Path) -> dict[Path, Path]:
    bare = {path: bare_name(path, root) for path in paths}
    counts = Counter(str(name).lower() for name in bare.values())
    return {
        path: name if counts[str(name).lower()] == 1 else path.relative_to(root)
        for path, name in bare.items()
    }
