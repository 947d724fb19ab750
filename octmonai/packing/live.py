"""A feed as a recording, for the commands that make images."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from octmonai.errors import InputError
from octmonai.io.fringes import FRINGE_SUFFIXES
from octmonai.io.fringes.file import FringeFile
from octmonai.io.fringes.headerless import FORMAT as HEADERLESS
from octmonai.io.octz import name_bscans
from octmonai.io.recordings.finding import Paths, find_files
from octmonai.io.recordings.opening import check_recording
from octmonai.io.recordings.recording import Recording
from octmonai.packing.feeds import Feed
from octmonai.scanner.profile import Scanner
from octmonai.signal.decoding import check_extent, measure
from octmonai.signal.quantisation import truncate


class LiveRecording(Recording):
    """It is checked, and its levels are estimated, on its first B-scan. `map` goes through all
    once.

    Its length is 1, since no more is ever held.
    """

    is_live = True

    def __init__(self, feed: Feed, background: Paths = ()) -> None:
        self._arrivals = iter(feed)
        self._current = next(arrival for arrival in self._arrivals if arrival.values is not None)
        given = feed.scanner.without("repeats")
        file = file_of(feed.name, feed.scanner, 1, lambda _: self._current)
        checked = check_recording(
            [file], given, feed.inputs, find_files(background, FRINGE_SUFFIXES), True, True
        )
        vars(self).update(vars(checked))
        self.repeats, self.inputs = feed.scanner.repeats, checked.inputs[1:]

    @property
    def image_shape(self) -> tuple[int, int, int]:
        return 0, *super().image_shape[1:]

    def map[Result](
        self, job: Callable[[np.ndarray], Result], bits: int | None
    ) -> Iterator[Result]:
        scanner, shape = self.scanner_at(bits), self.files[0].read(0).shape
        for index, arrival in enumerate(itertools.chain([self._current], self._arrivals)):
            if arrival.values is None:
                self.lost |= {index}
                yield job(self.blank(scanner))
                continue
            self._current, self.first_index = arrival, index
            try:
                if (values := self.files[0].read(0)).shape != shape:
                    raise InputError(
                        f"it has shape {values.shape}, not the first's. Give it apart."
                    )
                if not self.scanner.lossy:
                    check_extent(measure(values, self.layout), self.layout)
            except InputError as error:  # what came before is still saved
                self.failure = f"{self}, B-scan {index}: {error}"
                return
            yield job(truncate(self[0], self.scanner.bits, scanner.bits))

    def chunks(self, bits: int | None = None) -> Iterator[np.ndarray]:
        return self.map(lambda codes: np.asarray(codes)[None], bits)

    @property
    def intact(self) -> list[int]:
        return [0]

    failure = ""

    def raise_if_damaged(self, out: Path) -> None:
        if self.failure:
            raise InputError(self.failure)
        if self.lost:
            raise InputError(
                f"{self} is damaged: {name_bscans(self.lost)} did not arrive. {out} has blanks "
                f"there."
            )


def file_of(name: Path, scanner: Scanner, bscans: int, arrival: Callable[[int], Any]) -> FringeFile:
    """The profile's channel of a feed's B-scans, as `arrival` finds them by their number."""
    first = arrival(0)
    return FringeFile(
        name,
        HEADERLESS if scanner.dtype else "stream",
        (bscans, len(first.values), scanner.samples),
        lambda index: arrival(index).values[:, scanner.channel :: scanner.channels],
        reference=None if first.reference is None else lambda index: arrival(index).reference,
        packing_noise_db=scanner.packing_noise_db,
    )
