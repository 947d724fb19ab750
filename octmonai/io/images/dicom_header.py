"""Telling what a DICOM file is, and reading its header without quoting it."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from octmonai.errors import InputError, note, reading
from octmonai.io.images.file import DAMAGED

_OPHTHALMIC = "1.2.840.10008.5.1.4.1.1.77.1.5."  # photographs, en face images and flow, too
OPHTHALMIC_TOMOGRAPHY = f"{_OPHTHALMIC}4"


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


@contextmanager
def discreetly() -> Iterator[None]:
    """The libraries quote any value that they dislike, and that may be a patient's name."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("pydicom", "highdicom"))}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)


def read_header(path: Path) -> Any:
    import pydicom

    with reading(path, DAMAGED, private=True), discreetly():
        return pydicom.dcmread(path, stop_before_pixels=True)


def functional_group(header: Any, name: str, frame: int = 0) -> Any:
    """A frame's own item, or else the one that all frames share, or else the header itself."""
    frames = header.get("PerFrameFunctionalGroupsSequence") or []
    owners = [*frames[frame : frame + 1], *(header.get("SharedFunctionalGroupsSequence") or [])]
    return next((owner[name][0] for owner in owners if owner.get(name)), header)


def is_tomography(header: Any) -> bool:
    """Whether it holds B-scans. Scanners give their reports and en face images modality OPT too."""
    location = functional_group(header, "OphthalmicFrameLocationSequence")
    if location.get("OphthalmicImageOrientation") == "TRANSVERSE":
        return False
    if (kind := str(header.get("SOPClassUID"))).startswith(_OPHTHALMIC):
        return kind == OPHTHALMIC_TOMOGRAPHY
    return header.get("Modality") == "OPT" and "Rows" in header


def is_other_dicom(path: Path) -> bool:
    """A damaged file is not: it may be a scan, so it gets a turn at which to fail."""
    with suppress(InputError, OSError):
        if is_dicom(path):
            with reading(path, DAMAGED, private=True), discreetly():
                header = read_header(path)
                return bool(header.get("Modality")) and not is_tomography(header)
    return False


def without_other_dicom(paths: list[Path]) -> list[Path]:
    """A study comes with photographs and reports. If there is nothing else they stay, so that
    their refusal can say what they are."""
    kept = [path for path in paths if not is_other_dicom(path)] or paths
    if others := len(paths) - len(kept):
        note(f"Passing over {others} of the DICOM files, as no ophthalmic tomography.")
    return kept
