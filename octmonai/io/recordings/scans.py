"""What recordings and sets of images have in common."""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from octmonai.errors import InputError
from octmonai.io.names import name_key
from octmonai.signal.picking import evenly


class Scans:
    """B-scans numbered across several files, each of which has a `path` and a `shape`."""

    repeats = 1  # B-scans in a row that show one place

    def __init__(self, files: Sequence[Any]) -> None:
        self.files = files
        self._starts = [0, *accumulate(file.shape[0] for file in files)]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: int) -> np.ndarray:
        file, place = self.locate(index)
        return file.read(place)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    def __str__(self) -> str:
        others = len(self.files) - 1
        return f"{self.files[0].path}" + (f" (and {others} more)" if others else "")

    def locate(self, index: int) -> tuple[Any, int]:
        index = range(len(self))[index]
        number = bisect_right(self._starts, index) - 1
        return self.files[number], index - self._starts[number]

    @property
    def subjects(self) -> list[Path]:
        """Each B-scan's folder, which stands for its subject. `P01` and `p01` are one."""
        first: dict[str, Path] = {}
        folders = {
            folder: first.setdefault(name_key(str(folder.resolve())), folder)
            for folder in dict.fromkeys(file.path.parent for file in self.files)
        }
        return [folders[file.path.parent] for file in self.files for _ in range(file.shape[0])]

    def spread(self, indices: Sequence[int] | None = None, count: int = 8) -> list[int]:
        """At most `count` evenly spaced B-scans, of `indices` or of all."""
        indices = range(len(self)) if indices is None else indices
        picks = evenly(len(indices), count)
        return [indices[pick] for pick in picks]

    def fingerprint(self) -> str:
        """Recognises these scans under another name, and tells nothing about their subject."""
        return _digest(repr([len(self), *map(self.mark, self.spread())]).encode())

    def mark(self, index: int) -> str:
        """The same for one B-scan."""
        return _digest(self[index].tobytes())

    def check_one_size(self) -> None:
        first = self.files[0]
        for file in self.files:
            if file.shape[1:] != first.shape[1:]:
                raise InputError(
                    f"{file.path} has B-scans of {file.shape[1:]} and {first.path} of "
                    f"{first.shape[1:]}, so they make no one volume. Give --out a folder."
                )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


class Split(NamedTuple):
    by: str
    train: list[int]
    validation: list[int]
    test: list[int]
