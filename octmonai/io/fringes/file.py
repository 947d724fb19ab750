"""What every reader of fringes returns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import InputError
from octmonai.scanner import Scanner

MAX_BSCAN_SAMPLES = 2**27
MAX_BSCANS = 2**20


@dataclass(frozen=True)
class FringeFile:
    """`read(index)` gives one B-scan's stored values, with axes (aline, sample), to any thread."""

    path: Path
    format: str
    shape: tuple[int, int, int]  # (bscan, aline, sample)
    read: Callable[[int], np.ndarray]
    keys: dict[str, Any] = field(default_factory=dict)  # of the profile, as the file gives them
    reference: Callable[[int], np.ndarray] | None = None  # the spectrum recorded with a B-scan
    profile: Scanner | None = None  # a packed file's own, which its values were checked against
    packing_noise_db: float | None = None  # set if the values have been through lossy packing
    lost: frozenset[int] = frozenset()  # B-scans that did not arrive
    damage: str = ""  # what is wrong with the file, in words

    def __post_init__(self) -> None:
        bscans, alines, samples = self.shape
        if not (
            0 < bscans <= MAX_BSCANS and alines > 0 and 0 < alines * samples <= MAX_BSCAN_SAMPLES
        ):
            raise InputError(
                f"{self.path} has {bscans} B-scans of {alines} × {samples} samples. The limits are "
                f"1 to {MAX_BSCANS:,} B-scans of up to {MAX_BSCAN_SAMPLES:,} samples; check alines."
            )


def resample_from_chirp(chirp: np.ndarray) -> np.ndarray:
    """A vendor's chirp is each pixel's wavenumber index: the inverse of `resample`."""
    if not (np.isfinite(chirp).all() and (np.diff(chirp.astype(float)) > 0).all()):
        raise ValueError("its chirp table does not rise")
    pixels = np.arange(len(chirp))
    return np.interp(pixels, chirp, pixels)
