"""Small whole numbers as bytes that a Huffman coder handles well.

Huffman codes waste bits on symbols that carry much less than one, so the smaller the numbers, the
more of them share a byte. What does not fit goes on to a further level.
"""

import numpy as np

from octmonai._kernels.lanes import inline, kernel

MAX_LEVELS = 32
_LOW_BYTE = 0  # the mode in which every number goes on, without its lowest byte


@inline
def _choose_mode(numbers: np.ndarray) -> int:
    """The fewest bits for each number that leave few for the next level."""
    one = three = fifteen = large = np.int32(0)
    for index in range(len(numbers)):
        number = numbers[index]
        one, three = np.int32(one + (number >= 1)), np.int32(three + (number >= 3))
        fifteen, large = np.int32(fifteen + (number >= 15)), np.int32(large + (number >= 255))
    count = len(numbers)
    if 5 * one <= count:
        return 1
    if 6 * three <= count:
        return 2
    if 16 * fifteen <= count:
        return 4
    return 8 if 4 * large <= count else _LOW_BYTE


@inline
def _join(numbers: np.ndarray, width: int, out: np.ndarray) -> None:
    each, top = 8 // width, np.uint32((1 << width) - 1)
    whole = len(numbers) // each
    for index in range(whole):
        byte = np.uint32(0)
        for place in range(each):
            byte |= min(numbers[index * each + place], top) << (place * width)
        out[index] = byte
    out[whole] = 0
    for place in range(len(numbers) - whole * each):
        out[whole] |= min(numbers[whole * each + place], top) << (place * width)


@inline
def _split(data: np.ndarray, width: int, digits: np.ndarray) -> None:
    each = 8 // width
    for index in range(len(data)):
        for place in range(each):
            digits[index * each + place] = (data[index] >> (place * width)) & ((1 << width) - 1)


@kernel
def write_levels(numbers: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bytes of each group of uint32 `numbers`, which are used up, and each level's end."""
    out = np.empty(6 * len(numbers) + 2 * MAX_LEVELS * len(starts), np.uint8)
    ends, levels, at = np.empty(MAX_LEVELS * len(starts), np.int64), 0, 0
    for group in range(len(starts) - 1):
        left = numbers[starts[group] : starts[group + 1]]
        while len(left):
            mode = _choose_mode(left)
            out[at], level = mode, out[at + 1 :]
            at += 1 + (len(left) * (mode or 8) + 7) // 8
            ends[levels], levels = at, levels + 1
            if mode == _LOW_BYTE:
                for index in range(len(left)):
                    level[index], left[index] = left[index] & 255, left[index] >> 8
                continue
            # A constant width lets each loop be vectorised.
            if mode == 1:
                _join(left, 1, level)
            elif mode == 2:
                _join(left, 2, level)
            elif mode == 4:
                _join(left, 4, level)
            else:
                _join(left, 8, level)
            top, kept = np.uint32((1 << mode) - 1), np.uint64(0)
            for index in range(len(left)):
                number = left[index]
                left[kept] = number - top
                kept += np.uint64(number >= top)
            left = left[: np.int64(kept)]
    return out[:at], ends[:levels]


@kernel
def read_levels(data: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, int]:
    """The numbers that `write_levels` was given, and how many bytes held them."""
    numbers = np.zeros(starts[-1], np.uint32)
    most = np.diff(starts).max()
    digits, places, at = np.empty(most + 8, np.uint8), np.empty(most, np.uint32), 0
    for group in range(len(starts) - 1):
        found = numbers[starts[group] : starts[group + 1]]
        count, shift = np.int64(len(found)), 0
        for index in range(count):
            places[index] = index
        for level in range(MAX_LEVELS):
            if count == 0 or at >= len(data):
                break
            mode = np.int64(data[at])
            end = at + 1 + (count * (mode or 8) + 7) // 8
            if end > len(data) or mode > 8 or mode & (mode - 1) or shift > 32:
                break
            if mode == 1:
                _split(data[at + 1 : end], 1, digits)
            elif mode == 2:
                _split(data[at + 1 : end], 2, digits)
            elif mode == 4:
                _split(data[at + 1 : end], 4, digits)
            else:
                _split(data[at + 1 : end], 8, digits)
            at = int(end)
            if level == 0:
                for index in range(count):
                    found[index] = digits[index]
            else:
                for index in range(count):
                    found[places[index]] += np.uint32(digits[index]) << shift
            if mode == _LOW_BYTE:
                shift += 8
                continue
            top, kept = (1 << mode) - 1, np.uint64(0)
            for index in range(count):
                places[kept] = places[index]
                kept += np.uint64(digits[index] == top)
            count = np.int64(kept)
        if count:
            raise ValueError("a B-scan's numbers are malformed")
    return numbers, at
