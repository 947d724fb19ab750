"""A table of signed integers, sorted into groups by how large the rows above say each will be.

Each group then gets its own Huffman code. Only integers decide the groups, so every machine
finds the same ones.
"""

from itertools import pairwise

import numpy as np

from octmonai._kernels.lanes import inline, kernel
from octmonai.packing.codec.digits import read_levels, write_levels
from octmonai.packing.codec.stream import Stream

GROUPS = 38
_LARGEST = 2**14 - 16  # keeps every expectation below 2^24, where float32 holds it exactly
_FIRST_GROUP = 2 * (127 + 5)  # the exponent and first mantissa bit of the least expectation, 32


def encode_table(table: np.ndarray, memory: int, blend: bool) -> list[np.ndarray]:
    """The parts of a stream that hold an int32 table.

    A column's size is remembered over about `2**memory` rows, and `blend` mixes in its neighbours'.
    """
    numbers, starts = _sort(table, memory, blend)
    data, ends = write_levels(numbers, starts)
    head = np.array([memory, blend, *np.diff(starts).tolist()], "<u4")
    return [head, *(data[first:end] for first, end in pairwise([0, *ends.tolist()]))]


def decode_table(stream: Stream, rows: int, columns: int) -> np.ndarray:
    memory, blend, *counts = stream.take("<u4", 2 + GROUPS).tolist()
    if sum(counts) != rows * columns or sum(counts) > 8 * len(stream.rest) or memory > 8:
        raise ValueError("a B-scan has another size than it declares")
    starts = np.cumsum([0, *counts])
    numbers, used = read_levels(stream.rest, starts)
    stream.rest = stream.rest[used:]
    return _unsort(numbers, starts, rows, columns, memory, bool(blend))


@inline
def _find_groups(sizes: np.ndarray, blend: bool, work: np.ndarray, groups: np.ndarray) -> None:
    """Half-octaves of the expected size, read off the bits of a float that holds it exactly."""
    side, centre = (np.int32(1), np.int32(2)) if blend else (np.int32(0), np.int32(4))
    for column in range(len(work)):
        around = side * (sizes[column] + sizes[column + 2])
        work[column] = np.int32(around + centre * sizes[column + 1] + 32)
    bits = work.view(np.int32)
    for column in range(len(work)):
        groups[column] = (bits[column] >> 22) - _FIRST_GROUP


@inline
def _remember(sizes: np.ndarray, numbers: np.ndarray, row: int, memory: int) -> None:
    """A running mean in 1/256ths, which is quick to follow the first rows."""
    shift = 0
    while shift < memory and 2 << shift <= row + 1:
        shift += 1
    inner, by = sizes[1:], np.int32(shift & 15)
    for column in range(len(numbers)):
        change = np.int32((min(numbers[column], np.uint32(_LARGEST)) << 8) - inner[column])
        inner[column] += change >> by


@kernel
def _sort(table: np.ndarray, memory: int, blend: bool) -> tuple[np.ndarray, np.ndarray]:
    """The table as 0, -1, 1, -2, ... to 0, 1, 2, 3, ..., group by group, and each group's start."""
    rows, columns = table.shape
    sizes, work = np.zeros(columns + 2, np.int32), np.empty(columns, np.float32)
    groups, line = np.empty(table.shape, np.uint8), np.empty(columns, np.uint32)
    counts = np.zeros((4, GROUPS + 1), np.int64)  # four, so that no count waits for the last
    for row in range(rows):
        values, chosen = table[row], groups[row]
        _find_groups(sizes, blend, work, chosen)
        for column in range(columns):
            line[column] = (values[column] << 1) ^ (values[column] >> 31)
        _remember(sizes, line, row, memory)
        for column in range(columns):
            counts[column & 3, chosen[column] + 1] += 1
    starts = np.cumsum(counts.sum(axis=0))
    numbers, places = np.empty(table.size, np.uint32), starts.astype(np.uint32)
    for row in range(rows):
        values, chosen = table[row], groups[row]
        for column in range(columns):
            group, value = chosen[column], values[column]
            place = places[group]
            numbers[place], places[group] = (value << 1) ^ (value >> 31), place + 1
    return numbers, starts


@kernel
def _unsort(
    numbers: np.ndarray, starts: np.ndarray, rows: int, columns: int, memory: int, blend: bool
) -> np.ndarray:
    sizes, work = np.zeros(columns + 2, np.int32), np.empty(columns, np.float32)
    groups, line = np.empty(columns, np.uint8), np.empty(columns, np.uint32)
    table, places = np.empty((rows, columns), np.int32), starts.astype(np.uint32)
    last = np.uint32(len(numbers) - 1)
    for row in range(rows):
        _find_groups(sizes, blend, work, groups)
        for column in range(columns):
            group = groups[column]
            place = places[group]
            line[column], places[group] = numbers[min(place, last)], place + 1
        _remember(sizes, line, row, memory)
        values = table[row]
        for column in range(columns):
            number = np.int64(line[column])
            values[column] = (number >> 1) ^ -(number & 1)
    if (places[:-1] != starts[1:]).any():
        raise ValueError("a B-scan's numbers are malformed")
    return table
