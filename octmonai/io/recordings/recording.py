"""A run of B-scans from one scanner, in one file or many."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import InputError, naming_file, note
from octmonai.io.fringes import FringeFile
from octmonai.io.octz import name_bscans
from octmonai.io.recordings.scans import Scans
from octmonai.scanner import Scanner
from octmonai.scanner.profile import HISTORY_KEYS, NO_SIGNAL_DB
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.decoding import decode
from octmonai.signal.display import with_levels
from octmonai.signal.noise import EXAMPLES, at_bits, with_measured_floor
from octmonai.signal.quantisation import FULL_BITS, quantisation_db, truncate
from octmonai.signal.repeats import average_repeats, check_repeats
from octmonai.threads import in_order

_CHUNK_SAMPLES = 2**22


class Recording(Scans):
    """`recording[i]` reads B-scan `i` as the codes of `scanner`, with axes (aline, sample).

    `layout` is the same profile with the keys that say how the files store those codes. `lost`
    holds the B-scans that did not arrive, which cannot be read.
    """

    is_live = False  # whether B-scans are still arriving, so that none may wait for the next

    def __init__(
        self, files: Sequence[FringeFile], layout: Scanner, also_read: Sequence[Path] = ()
    ) -> None:
        super().__init__(files)
        self.layout = layout.without(*HISTORY_KEYS)  # so that it can serve other recordings
        self.scanner, self.repeats = layout.decoded(), layout.repeats
        starts = zip(files, self._starts, strict=False)
        self.lost = frozenset(start + index for file, start in starts for index in file.lost)
        self.inputs = [*(file.path for file in files), *also_read]
        self.blanks: list[np.ndarray] = []  # a B-scan of each recording without the sample
        self.first_index = 0  # of B-scan 0 in the whole scan, whose odd ones may go backward
        own = files[0].reference
        self.own_references = bool(own and np.array_equal(own(0), layout.reference or ()))
        if layout.bidirectional and (
            odd := [f for f in files[:-1] if f.shape[0] > 1 and f.shape[0] % 2]
        ):
            raise InputError(
                f"{odd[0].path} has an odd number of B-scans, so the next file could start in "
                "either direction. Give --out a folder if each starts forward, or join them."
            )
        with naming_file(self):
            check_repeats(len(self), self.repeats)

    def __getitem__(self, index: int) -> np.ndarray:
        file, place = self.locate(index)
        if place in file.lost:
            raise InputError(f"B-scan {place} of {file.path} is lost. Send the file again.")
        return self.decoded(file.read(place), index)

    def decoded(self, values: np.ndarray, index: int) -> np.ndarray:
        """The codes that B-scan `index` would have with these stored values."""
        file, place = self.locate(index)
        codes = decode(values[None], self.layout, self.first_index + index % len(self))[0]
        if not (self.own_references and file.reference):
            return codes
        # The scanner has one reference, so each B-scan's drift from that is taken off here.
        drift = (file.reference(place) - self.layout.reference)[slice(*self.layout.crop or [None])]
        if not drift.any():
            return codes
        steady = codes - drift.round().astype(np.float32)
        return steady.clip(0, 2**self.scanner.bits - 1, out=steady).astype(codes.dtype)

    def use_reference(self, spectrum: Any) -> None:
        """Subtract these codes from every A-line, in place of any other background."""
        self.scanner, self.own_references = self.scanner.replace(reference=spectrum), False

    @property
    def intact(self) -> list[int]:
        return [index for index in range(len(self)) if index not in self.lost]

    def spread(self, indices: Sequence[int] | None = None, count: int = 8) -> list[int]:
        return super().spread(self.intact if indices is None else indices, count)

    @property
    def packing_noise(self) -> str:
        """What lossy packing did to these fringes, in words."""
        level = self.scanner.packing_noise_db or NO_SIGNAL_DB
        return "packing added noise" + f" at {level:g} dBFS" * (level > NO_SIGNAL_DB)

    @property
    def caveats(self) -> str:
        """What the description of anything that is made from this recording must end with."""
        lost = f", LOST and blank: {name_bscans(self.lost)}" if self.lost else ""
        return ", of LOSSY packed fringes" * self.scanner.lossy + lost

    def raise_if_damaged(self, out: Path) -> None:
        """For the end of a job that has made `out` from what could be salvaged."""
        if found := [
            f"{file.path} is damaged: {file.damage}" for file in self.files if file.damage
        ]:
            blank = ", and the lost ones are blank" * bool(self.lost)
            raise InputError(
                f"{'; '.join(found)}. {out} has every intact B-scan{blank}. Send it again."
            )

    @property
    def averages_reference(self) -> bool:
        """Whether repeats stand in for the full depth that this scanner lacks."""
        return self.repeats >= 3 and self.scanner.bits < FULL_BITS

    def reference(self, index: int) -> np.ndarray:
        """The best codes of B-scan `index`'s place: its own, or the mean of its other repeats.

        Leaving the B-scan itself out keeps its noise from being rewarded.
        """
        if not self.averages_reference:
            return self[index]
        first = index - index % self.repeats
        others = (self[at] for at in range(first, first + self.repeats) if at != index)
        return average_repeats(others, self.scanner)

    def check_reference_for(self, bits: int) -> None:
        if bits > self.scanner.bits - (not self.averages_reference):
            raise InputError(
                f"{self} has {self.scanner.bits} bits, so it is no reference for {bits} bits. Give "
                "a deeper recording or a lower --bits, or set repeats (3 or more) in its profile."
            )
        if (noise := self.scanner.packing_noise_db) is not None:
            if noise > quantisation_db(self.scanner.at_bits(bits)):
                raise InputError(
                    f"{self} is lossy, and its packing added more noise than {bits} bits do, so "
                    "it is no reference for them. Give the lossless recording, or a lower --bits."
                )
            note(
                f"{self} is LOSSY, so it is no true full-depth reference: {self.packing_noise}. "
                "Train and score on the lossless recording if you can."
            )

    @property
    def image_shape(self) -> tuple[int, int, int]:
        """(bscan, depth, aline) of the whole recording as one volume, with every repeat."""
        self.check_one_size()
        alines = len(range(*self.layout.keep_alines or [self.files[0].shape[1]]))
        return len(self), self.scanner.depths, alines

    def map[Result](
        self, job: Callable[[np.ndarray], Result], bits: int | None
    ) -> Iterator[Result]:
        """`job` of each B-scan's codes truncated to `bits`, in order, on every core.

        A lost B-scan is its own background, whose image has no signal at all.
        """
        scanner = self.scanner_at(bits)

        def one(index: int) -> Result:
            if index in self.lost:
                return job(self.blank(scanner))
            return job(truncate(self[index], self.scanner.bits, scanner.bits))

        return in_order(one, range(len(self)))

    def blank(self, scanner: Scanner) -> np.ndarray:
        return np.full((self.image_shape[2], scanner.samples), scanner.reference or 0, np.float32)

    def chunks(self, bits: int | None = None) -> Iterator[np.ndarray]:
        """The B-scans that `map` sees, as volumes of bounded size."""
        step = 2 * max(_CHUNK_SAMPLES // (2 * self.image_shape[2] * self.scanner.samples), 1)
        bscans = self.map(lambda codes: codes, bits or None)
        while chunk := list(islice(bscans, step)):
            yield np.stack(chunk)

    def scanner_at(self, bits: int | None) -> Scanner:
        """The scanner of `chunks(bits)`."""
        with naming_file(self):
            return self.scanner if bits is None else at_bits(self.scanner, bits, self.examples())

    def examples(self) -> Iterator[np.ndarray]:
        """The B-scans that the recording's noise floor is taken from."""
        return (self[index] for index in self.spread(count=EXAMPLES))

    def measure_floor(self) -> None:
        """Give the scanner the `noise_db` that the codes or the blanks show, if it has none."""
        self.scanner = with_measured_floor(self.scanner, self.examples(), self.blanks)

    def scanner_with_levels(
        self, indices: Sequence[int] | None = None, noise: bool = False
    ) -> Scanner:
        """The scanner, with missing levels estimated from some of the B-scans in `indices`."""
        if self.scanner.display_db and not (noise and self.scanner.noise_db is None):
            return self.scanner
        read = self.reference if noise else self.__getitem__
        images = [reconstruct_bscan(read(at), self.scanner) for at in self.spread(indices)]
        return with_levels(self.scanner, np.hstack(images)[None], noise)
