"""A likely profile for fringes that come without one."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, without_notes
from octmonai.io.containers import SUFFIXES, open_stored
from octmonai.io.fringes import open_fringes
from octmonai.io.fringes.guessing import guess_layout
from octmonai.recordings.images import find_series
from octmonai.recordings.opening import open_recording
from octmonai.recordings.recording import Recording
from octmonai.scanner import Scanner


def open_by_guess(path: Path) -> Recording:
    """Its `layout` is the proposal."""
    if path.name.lower().endswith(SUFFIXES):
        scanner = Scanner(samples=_spectral_axis(path)[0] or max(open_stored(path).shape))
    else:
        scanner = Scanner(**guess_layout(path))
    file = open_fringes(path, scanner)
    values = file.read(file.shape[0] // 2)
    used = int(np.bitwise_or.reduce(values, axis=None)) if values.dtype.kind in "ui" else 0
    if used and used % 2 == 0:  # the lowest bits of every word are unused
        scanner = scanner.replace(shift=(used & -used).bit_length() - 1)
    with without_notes():  # on keys that are missing from a profile that the user never gave
        return open_recording(path, scanner, warn=False)


def merged(proposals: Mapping[Path, Scanner]) -> list[tuple[list[Path], Scanner]]:
    """Files of one layout share the widest range of any, since a dark one has few codes."""
    groups: dict[Scanner, list[Path]] = {}
    for path, scanner in proposals.items():
        groups.setdefault(scanner.without("bit_depth", "full_scale"), []).append(path)

    def width(path: Path) -> tuple[float, int]:
        return np.ptp(proposals[path].full_scale or 0), proposals[path].bits

    return [(paths, proposals[max(paths, key=width)]) for paths in groups.values()]


def holds_fringes(path: Path) -> bool:
    """Spectra repeat: A-lines from all over a scan are far more alike than any tissue's are."""
    with suppress(InputError):
        facts = find_series(path)[0].files[0].facts
        if facts.description:  # we wrote it
            return False
    with suppress(InputError):
        return len(open_stored(path).shape) == 1 or _spectral_axis(path)[1] > 0.85
    return False


def _spectral_axis(path: Path) -> tuple[int, float]:
    """The length of the axis along which a spread of lines repeats best, and how well."""
    stored, found = open_stored(path), [(0, 0.0)]
    spread = [slice(None, None, n // 24 + 1) for n in stored.shape]
    for axis, size in enumerate(stored.shape):
        if 256 <= size <= 65536:
            values = stored.fetch((*spread[:axis], slice(None), *spread[axis + 1 :]))
            in_decibels = values.dtype.kind == "f" and np.median(values) < -20
            if values.dtype.kind in "uif" and values.size > size and not in_decibels:
                lines = np.moveaxis(values.astype(float), axis, -1).reshape(-1, size)
                found.append((size, lines.mean(axis=0).var() / (lines.var() + 1e-30)))
    return max(found, key=lambda pair: pair[1])
