"""The files that `unpack` writes beside the values, so that nothing known about them is lost."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, reading
from octmonai.io.fringes import FringeFile
from octmonai.io.octz import name_bscans
from octmonai.scanner import Scanner


def profile_beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.yaml")


def references_beside(path: Path) -> Path:
    """Each B-scan's reference spectrum, as little-endian float64."""
    return path.with_name(f"{path.name}.references")


def own_profile(path: Path) -> Scanner | None:
    return Scanner.load(profile_beside(path)) if profile_beside(path).is_file() else None


def with_history(file: FringeFile, given: Scanner | None) -> FringeFile:
    """An unpacked file stays lossy, and its lost B-scans lost, whichever profile it is read by."""
    if (own := own_profile(file.path)) and references_beside(file.path).is_file():
        file = _with_references(file, references_beside(file.path))
    return marked(file, own or given)


def marked(file: FringeFile, profile: Scanner | None) -> FringeFile:
    if profile is None:
        return file
    lost = frozenset(profile.lost_bscans)
    if lost and (max(lost) >= file.shape[0] or len(lost) == file.shape[0]):
        raise InputError(f"{file.path} does not fit the lost_bscans of its profile. Correct them.")
    damage = f"{name_bscans(lost)} (counted from 0) did not arrive" if lost else ""
    return replace(file, packing_noise_db=profile.packing_noise_db, lost=lost, damage=damage)


def _with_references(file: FringeFile, path: Path) -> FringeFile:
    bscans, _, samples = file.shape
    with reading(path, "Unpack the file again."):
        if path.stat().st_size != 8 * bscans * samples:
            raise ValueError(f"it does not hold a spectrum for each B-scan of {file.path.name}")
    return replace(
        file, reference=lambda index: np.fromfile(path, "<f8", samples, offset=8 * samples * index)
    )
