"""A run of B-scans from one scanner, in one file or many."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from octmonai.errors import InputError, concerning
from octmonai.io.fringes import FringeFile
from octmonai.scanner import Scanner
from octmonai.signal.display import with_levels
from octmonai.signal.quantisation import decode, truncate
from octmonai.signal.reconstruction import reconstruct_bscan

_CHUNK_SAMPLES = 2**22
_SAMPLED_BSCANS = 8


class Recording:
    """`recording[i]` reads B-scan `i` as codes with axes (aline, sample), counted from 0."""

    def __init__(
        self, files: Sequence[FringeFile], scanner: Scanner, also_read: Sequence[Path] = ()
    ) -> None:
        self.files = files
        self.scanner = scanner
        self.inputs = [*(file.path for file in files), *also_read]
        self._starts = [0, *accumulate(file.bscans for file in files)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> np.ndarray:
        index = range(len(self))[index]
        number = bisect_right(self._starts, index) - 1
        values = self.files[number].read(index - self._starts[number])
        with concerning(self.files[number].path):
            return decode(values, self.scanner)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __str__(self) -> str:
        others = len(self.files) - 1
        return f"{self.files[0].path}" + (f" (and {others} more)" if others else "")

    @property
    def subjects(self) -> list[Path]:
        """Each B-scan's folder, which stands for its subject."""
        return [file.path.parent for file in self.files for _ in range(file.bscans)]

    @property
    def image_shape(self) -> tuple[int, int, int]:
        """(bscan, depth, aline) of the whole recording as one volume."""
        first = self.files[0]
        for file in self.files:
            if file.alines != first.alines:
                raise InputError(
                    f"{file.path} has {file.alines} A-lines per B-scan and {first.path} has "
                    f"{first.alines}, so they make no one volume. Give them separately."
                )
        return len(self), self.scanner.depths, first.alines

    def chunks(self, bits: int | None = None) -> Iterator[np.ndarray]:
        """The whole recording as volumes of bounded size, truncated to `bits`."""
        count, _, alines = self.image_shape
        step = max(_CHUNK_SAMPLES // (alines * self.scanner.samples), 2)
        for start in range(0, count, step):
            volume = np.stack([self[at] for at in range(start, min(start + step, count))])
            yield truncate(volume, self.scanner.bits, bits or self.scanner.bits)

    def scanner_with_levels(
        self, indices: Sequence[int] | None = None, noise: bool = False
    ) -> Scanner:
        """The scanner, with missing levels estimated from some of the B-scans in `indices`."""
        if self.scanner.display_db and not (noise and self.scanner.noise_db is None):
            return self.scanner
        images = [reconstruct_bscan(self[at], self.scanner) for at in self._spread(indices)]
        return with_levels(self.scanner, np.hstack(images)[None], noise)

    def fingerprint(self) -> str:
        """Recognises this recording under another name, and tells nothing about its subject."""
        digest = hashlib.sha256(str(len(self)).encode())
        for index in self._spread(None):
            digest.update(self[index].tobytes())
        return digest.hexdigest()[:16]

    def _spread(self, indices: Sequence[int] | None) -> list[int]:
        indices = range(len(self)) if indices is None else indices
        picks = np.unique(np.linspace(0, len(indices) - 1, _SAMPLED_BSCANS).astype(int))
        return [indices[pick] for pick in picks]
