"""An array on disk, read a part at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from octmonai.errors import reading

REMEDY = "It is cut off, damaged, or holds no array of numbers. Copy or save it again."
_BLOCK_BYTES, _MAPPED_BYTES = 2**28, 2**26
_ONE_READER = Lock()  # for files that stay open, and so that no block is gathered twice

Index = tuple[slice, ...]
Fetch = Callable[[Index], np.ndarray]


@dataclass(frozen=True)
class StoredArray:
    """`shape` is in the order of storage: the first axis changes slowest."""

    path: Path
    format: str
    shape: tuple[int, ...]
    fetch: Fetch
    transposed: bool = False  # its writer names the axes in the opposite order
    chunked: bool = False  # so that reading one slice costs as much as reading several

    def planes(self, axis: int, thickness: int = 1) -> Callable[[int], np.ndarray]:
        """A reader of slices across `axis`, in bounded memory whichever axis that is."""

        def part(first: int, count: int, outer: slice = slice(None)) -> np.ndarray:
            index = [outer, *[slice(None)] * (len(self.shape) - 1)]
            index[axis] = slice(first * thickness, (first + count) * thickness)
            with reading(self.path, REMEDY):
                return self.fetch(tuple(index))

        # Where a slice is spread over much of the file, one pass gathers many of them.
        together = math.prod(self.shape[:axis]) == 1 and not self.chunked
        total = 4 * math.prod(self.shape)
        count = max(_BLOCK_BYTES * self.shape[axis] // (total * thickness), 1)
        step = max(_BLOCK_BYTES * self.shape[0] // (4 * total), 1)

        def gather(block: int) -> np.ndarray:
            """With `axis` first, so that each slice lies together."""
            if axis == 0:
                return part(block * count, count)
            for at in range(0, self.shape[0], step):
                rows = part(block * count, count, slice(at, at + step))
                if at == 0:
                    shape = (self.shape[0], *rows.shape[1:axis], *rows.shape[axis + 1 :])
                    gathered = np.empty((rows.shape[axis], *shape), rows.dtype)
                for place, row in enumerate(rows, at):  # one at a time stays in the cache
                    gathered[:, place] = np.moveaxis(row, axis - 1, 0)
            return gathered

        def read(at: int) -> np.ndarray:
            block, first = divmod(at, count)
            with _ONE_READER:
                if together:
                    return part(at, 1)
                plane = kept(gather, block)[first * thickness : (first + 1) * thickness]
            return np.moveaxis(plane.copy(), 0, axis)

        return read


def read_at(path: Path, offset: int, dtype: Any, *shape: int) -> np.ndarray:
    with reading(path, "It is cut off, or changed while it was being read. Copy it again."):
        return np.fromfile(path, dtype, math.prod(shape), offset=offset).reshape(shape)


def plain_values(
    source: Callable[[], Path], offset: int, dtype: np.dtype, shape: tuple[int, ...]
) -> Fetch:
    """A reader of an array whose values lie one after another, from `offset` in `source()`."""
    if source().stat().st_size < offset + math.prod(shape) * dtype.itemsize:
        raise ValueError(f"it is too short for an array of shape {shape}")

    def fetch(at: Index) -> np.ndarray:
        rows, row = range(shape[0])[at[0]], math.prod(shape[1:])
        if rows.step == 1 and all(cut == slice(None) for cut in at[1:]):
            start = offset + rows.start * row * dtype.itemsize
            return np.fromfile(source(), dtype, len(rows) * row, offset=start).reshape(
                len(rows), *shape[1:]
            )

        def mapped(some: range) -> np.ndarray:
            """Mapped anew for each, so that pages already read do not stay in our memory."""
            whole = np.memmap(source(), dtype, "r", offset, shape)
            return np.array(whole[(slice(some.start, some.stop, some.step), *at[1:])])

        count = max(_MAPPED_BYTES // (row * dtype.itemsize * rows.step), 1)
        parts = [mapped(rows[first : first + count]) for first in range(0, len(rows) or 1, count)]
        return np.concatenate(parts, dtype=dtype) if len(parts) > 1 else parts[0]

    return fetch


@lru_cache(maxsize=2)
def kept(load: Callable[..., Any], *arguments: Any) -> Any:
    """Keeps what is costly to open, but only for the files in use: a folder can hold thousands."""
    return load(*arguments)
