"""The files that `unpack` writes beside the values, so that nothing known about them is lost."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import InputError, reading
from octmonai.io.fringes import FringeFile
from octmonai.io.octz import name_bscans
from octmonai.scanner import Scanner
from octmonai.scanner.profile import HISTORY_KEYS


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


def check_one_profile(files: Sequence[FringeFile], chosen: Scanner | None) -> None:
    """Packed and unpacked files have a profile each, and the first's is about to serve for all."""

    def own_keys(file: FringeFile) -> dict[str, Any]:
        own = file.profile or (None if chosen else own_profile(file.path))
        settled = {*HISTORY_KEYS, *(chosen.given() if chosen else ())}
        settled |= {"reference"} if file.reference else set()
        return {key: v for key, v in (own.given() if own else {}).items() if key not in settled}

    first, keys = files[0], own_keys(files[0]) if len(files) > 1 else {}
    for file in files[1:]:
        if own_keys(file) != keys:
            raise InputError(
                f"{file.path} has another scanner profile than {first.path}. Give it apart, or "
                "give --out a folder."
            )


def _with_references(file: FringeFile, path: Path) -> FringeFile:
    bscans, _, samples = file.shape
    with reading(path, "Unpack the file again."):
        if path.stat().st_size != 8 * bscans * samples:
            raise ValueError(f"it does not hold a spectrum for each B-scan of {file.path.name}")
    return replace(
        file, reference=lambda index: np.fromfile(path, "<f8", samples, offset=8 * samples * index)
    )
