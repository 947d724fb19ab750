"""From the paths that a user gives to a checked recording."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from natsort import natsorted, ns

from octmonai.errors import InputError, concerning, note
from octmonai.io.fringes import HEADERLESS_SUFFIXES, FringeFile, open_headerless, open_npy
from octmonai.recordings.recording import Recording
from octmonai.scanner import Scanner
from octmonai.signal.background import mean_aline
from octmonai.signal.quantisation import check_range, with_bit_depth
from octmonai.signal.reconstruction import warn_if_erased

Paths = str | PathLike[str] | Sequence[str | PathLike[str]]

MAX_BSCAN_SAMPLES = 2**27
_SUFFIXES = (".npy", *HEADERLESS_SUFFIXES)


def open_recording(
    paths: Paths,
    scanner: Scanner | str | PathLike[str] | None = None,
    background: Paths = (),
    repeats: int = 1,
) -> Recording:
    """Open a file, several files or a folder, and check every code before any work starts.

    Without `scanner`, the `scanner.yaml` beside the input is used. The mean A-lines of the
    `background` recordings are added up, and take the place of each B-scan's own mean A-line.
    """
    found = find_files(paths)
    if not found:
        raise InputError("no input is given. Name a file or a folder of fringes.")
    also_read = find_files(background)
    if not isinstance(scanner, Scanner):
        profile = _profile_beside(found[0]) if scanner is None else Path(scanner)
        scanner, extra = Scanner.load(profile), [profile]
    else:
        extra = []
    recording = Recording(
        [_open(path, scanner) for path in found], scanner, also_read + extra, repeats
    )
    highest = max(_highest_code(file, scanner) for file in recording.files)
    if scanner.bit_depth is None:
        recording.scanner = with_bit_depth(scanner, highest)
    if also_read:
        reference = sum(_mean_spectrum(path, recording.scanner) for path in also_read)
        recording.scanner = recording.scanner.replace(reference=reference)
    with concerning(recording):
        warn_if_erased(recording[len(recording) // 2], recording.scanner)
    return recording


def find_files(paths: Paths) -> list[Path]:
    """Files as given. A folder stands for its recordings, or else for those of its subfolders."""
    found: list[Path] = []
    for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if not path.is_dir():
            found.append(path)
        elif inside := _recordings_in(path, "*") or _recordings_in(path, "[!.]*/*"):
            found += inside
        else:
            raise InputError(f"{path} holds no {', '.join(_SUFFIXES)} files. Name the files.")
    return found


def _recordings_in(folder: Path, pattern: str) -> list[Path]:
    files = [p for p in folder.glob(pattern) if p.suffix.lower() in _SUFFIXES and p.is_file()]
    return natsorted((p for p in files if p.name[0] != "."), alg=ns.PATH | ns.IGNORECASE)


def _profile_beside(path: Path) -> Path:
    profile = path.parent / "scanner.yaml"
    if not profile.is_file():
        raise InputError(f"{path} does not describe its scanner. Give a profile with --scanner.")
    note(f"Using the scanner profile {profile}.")
    return profile


def _open(path: Path, scanner: Scanner) -> FringeFile:
    file = (open_npy if path.suffix.lower() == ".npy" else open_headerless)(path, scanner)
    if file.alines * scanner.samples > MAX_BSCAN_SAMPLES:
        raise InputError(
            f"{path} has B-scans of {file.alines} × {scanner.samples} samples, over the limit of "
            f"{MAX_BSCAN_SAMPLES:,}. Save it as (bscan, aline, sample) with fewer A-lines."
        )
    return file


def _highest_code(file: FringeFile, scanner: Scanner) -> float:
    highest = 0.0
    for codes in Recording([file], scanner):
        with concerning(file.path):
            check_range(codes, scanner)
        highest = max(highest, float(codes.max()))
    return highest


def _mean_spectrum(path: Path, scanner: Scanner) -> np.ndarray:
    file = _open(path, scanner)
    _highest_code(file, scanner)
    total = sum(mean_aline(codes, scanner)[0].astype(float) for codes in Recording([file], scanner))
    return np.asarray(total) / file.bscans
