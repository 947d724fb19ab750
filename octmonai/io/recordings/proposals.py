"""A likely profile for fringes that come without one."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

import numpy as np

from octmonai.errors import InputError, without_notes
from octmonai.io.containers import SUFFIXES, open_stored
from octmonai.io.fringes import open_fringes
from octmonai.io.fringes.arrays import PICTURE_SUFFIXES, open_values
from octmonai.io.fringes.guessing import guess_layout
from octmonai.io.recordings.images import find_series
from octmonai.io.recordings.opening import open_recording
from octmonai.io.recordings.recording import Recording
from octmonai.scanner import Scanner
from octmonai.scanner.profile import MAX_SAMPLES
from octmonai.signal.contradictions import FEWEST_SAMPLES
from octmonai.signal.spectra import likeness, oscillates, shared_variance

Content = Literal["fringes", "images", "unknown"]
_ALIKE = 0.85


def open_by_guess(path: Path) -> Recording:
    """Its `layout` is the proposal."""
    if path.name.lower().endswith(PICTURE_SUFFIXES):
        scanner = _of_picture(path)
    elif path.name.lower().endswith(SUFFIXES):
        scanner = Scanner(samples=_spectral_axis(path)[0])
    else:
        scanner = Scanner(**guess_layout(path))
    file = open_fringes(path, scanner)
    values = file.read(file.shape[0] // 2)
    used = int(np.bitwise_or.reduce(values, axis=None)) if values.dtype.kind in "ui" else 0
    if used and used % 2 == 0:  # the lowest bits of every word are unused
        scanner = scanner.replace(shift=(used & -used).bit_length() - 1)
    with without_notes():  # on keys that are missing from a profile that the user never gave
        return open_recording(path, scanner, warn=False)


def rows_are_spectra(path: Path) -> bool:
    """Whether a picture is a camera's raw frame. A B-scan's rows are never so alike."""
    rows = _rows(path)
    return (
        len(rows) > 1 and rows.shape[1] >= 128 and likeness(rows[:: len(rows) // 48 + 1]) > _ALIKE
    )


def _rows(path: Path) -> np.ndarray:
    return open_values(path).fetch((slice(None),)).astype(np.float32)


def _of_picture(path: Path) -> Scanner:
    """Rows at the top or bottom that are unlike the usual spectrum are left out."""
    rows = _rows(path)
    usual = np.median(rows, axis=0)
    kept = np.flatnonzero(np.abs(rows - usual).mean(axis=1) <= usual.std() / 2)
    span = (int(kept[0]), int(kept[-1]) + 1) if kept.size else (0, len(rows))
    return Scanner(samples=rows.shape[1], keep_alines=None if span == (0, len(rows)) else span)


def merged(proposals: Mapping[Path, Scanner]) -> list[tuple[list[Path], Scanner]]:
    """Files of one layout share the widest range of any, since a dark one has few codes."""
    groups: dict[Scanner, list[Path]] = {}
    for path, scanner in proposals.items():
        groups.setdefault(scanner.without("bit_depth", "full_scale"), []).append(path)

    def width(path: Path) -> tuple[float, int]:
        return np.ptp(proposals[path].full_scale or 0), proposals[path].bits

    return [(paths, proposals[max(paths, key=width)]) for paths in groups.values()]


def array_content(path: Path) -> Content:
    """What an array file holds, going by its metadata or else by its values."""
    with suppress(InputError):
        if find_series(path)[0].files[0].metadata.description:  # we wrote it
            return "images"
    try:
        return _spectral_axis(path)[1]
    except InputError:  # which the file's reader will raise again
        return "unknown"


def recording_content(recording: Recording) -> Content:
    """Whether a headerless file's lines, as they were guessed, are spectra."""
    bscans = (recording[index] for index in recording.spread(count=4))
    return _content(np.vstack([codes[:: len(codes) // 24 + 1] for codes in bscans]).astype(float))


def _spectral_axis(path: Path) -> tuple[int, Content]:
    """The length of the axis whose lines are most like spectra, and what they are."""
    stored = open_stored(path)
    if sum(size > 1 for size in stored.shape) == 1:
        return max(stored.shape), "fringes"
    spread, found = [slice(None, None, n // 24 + 1) for n in stored.shape], []
    for axis, size in enumerate(stored.shape):
        if FEWEST_SAMPLES <= size <= MAX_SAMPLES:
            values = stored.fetch((*spread[:axis], slice(None), *spread[axis + 1 :]))
            if values.dtype.kind == "f" and np.median(values) < -20 and values.max() < 20:
                return max(stored.shape), "images"  # in decibels
            if values.dtype.kind in "uif" and np.isfinite(values).all():
                lines = np.moveaxis(values.astype(float), axis, -1).reshape(-1, size)
                content = _content(lines)
                rank = content == "fringes", shared_variance(lines) > _ALIKE, size
                found.append((rank, content))
    if not found:
        return max(stored.shape), "unknown"
    (spectra, _, size), _ = max(found)
    contents = {content for _, content in found}
    return size, "fringes" if spectra else "images" if "images" in contents else "unknown"


def _content(lines: np.ndarray) -> Content:
    """Spectra repeat: A-lines from all over a scan are far more alike than any tissue's are."""
    alike, swinging = likeness(lines), oscillates(lines) if lines.shape[1] > 32 else False
    balanced = abs(lines.mean()) < lines.std() / 4  # so that no spectrum is left to repeat
    if max(alike, shared_variance(lines)) > _ALIKE or (swinging and (alike > 0.5 or balanced)):
        return "fringes"
    by_chance = 1.5 / len(lines)
    return "images" if alike > by_chance and not swinging else "unknown"
