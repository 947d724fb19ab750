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
from octmonai.signal.repeats import average_repeats

_CHUNK_SAMPLES = 2**22
_SAMPLED_BSCANS = 8


class Recording:
    """`recording[i]` reads B-scan `i` as codes with axes (aline, sample), counted from 0.

    With `repeats` above 1, each run of that many B-scans shows one place of a still sample.
    """

    def __init__(
        self,
        files: Sequence[FringeFile],
        scanner: Scanner,
        also_read: Sequence[Path] = (),
        repeats: int = 1,
    ) -> None:
        self.files = files
        self.scanner = scanner
        self.inputs = [*(file.path for file in files), *also_read]
        self._starts = [0, *accumulate(file.bscans for file in files)]
        self.repeats = repeats
        if repeats != 1 and (repeats < 3 or len(self) % repeats):
            raise InputError(
                f"{self} has {len(self)} B-scans, which are not runs of {repeats} repeats. "
                "Give --repeats a divisor of that count, 3 or more."
            )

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

    def reference(self, index: int) -> np.ndarray:
        """The best codes of B-scan `index`'s place: its own, or the mean of its other repeats.

        Leaving the B-scan itself out keeps its noise from being rewarded.
        """
        if self.repeats == 1:
            return self[index]
        first = index - index % self.repeats
        others = (self[at] for at in range(first, first + self.repeats) if at != index)
        return average_repeats(others, self.scanner)

    def check_reference_for(self, bits: int) -> None:
        if bits > self.scanner.bits - (self.repeats == 1):
            raise InputError(
                f"{self} has {self.scanner.bits} bits, so it is no reference for {bits} bits. "
                "Give a deeper recording, a lower --bits, or --repeats for repeated scans."
            )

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

    def scanner_at(self, bits: int | None) -> Scanner:
        """The scanner of `chunks(bits)`."""
        with concerning(self):
            return self.scanner if bits is None else self.scanner.at_bits(bits)

    def scanner_with_levels(
        self, indices: Sequence[int] | None = None, noise: bool = False
    ) -> Scanner:
        """The scanner, with missing levels estimated from some of the B-scans in `indices`."""
        if self.scanner.display_db and not (noise and self.scanner.noise_db is None):
            return self.scanner
        images = [
            reconstruct_bscan(self.reference(at), self.scanner) for at in self.spread(indices)
        ]
        return with_levels(self.scanner, np.hstack(images)[None], noise)

    def fingerprint(self) -> str:
        """Recognises this recording under another name, and tells nothing about its subject."""
        digest = hashlib.sha256(str(len(self)).encode())
        for index in self.spread():
            digest.update(self[index].tobytes())
        return digest.hexdigest()[:16]

    def spread(
        self, indices: Sequence[int] | None = None, count: int = _SAMPLED_BSCANS
    ) -> list[int]:
        """At most `count` evenly spaced B-scans, of `indices` or of all."""
        indices = range(len(self)) if indices is None else indices
        picks = np.unique(np.linspace(0, len(indices) - 1, count).astype(int))
        return [indices[pick] for pick in picks]
