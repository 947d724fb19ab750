"""A run of arrays as one Zstandard frame, which is the entropy coder of the whole format."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import zstandard

# Fringes have no repeated strings, so the search for them is cut to the least that Zstandard
# allows. What is left is its Huffman coder, which makes a new table for every block.
_HUFFMAN = zstandard.ZstdCompressionParameters.from_level(1, min_match=7, hash_log=6, window_log=17)
_WORTH_A_TABLE = 48  # bytes


def compress(parts: Iterable[np.ndarray]) -> bytes:
    """The arrays' bytes, one after another. Each is coded by its own statistics."""
    data = [part.ravel() for part in parts]
    size = sum(part.nbytes for part in data)
    coder = zstandard.ZstdCompressor(compression_params=_HUFFMAN).compressobj(size)
    blocks, waiting = [], 0
    for part in data:
        if waiting >= _WORTH_A_TABLE:
            blocks.append(coder.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
            waiting = 0
        blocks.append(coder.compress(part.data))
        waiting += part.nbytes
    return b"".join([*blocks, coder.flush()])


def decompress(frame: bytes, limit: int) -> bytes:
    """A frame's content, which it must declare to be at most `limit` bytes."""
    try:
        if not 0 <= zstandard.frame_content_size(frame) <= limit:
            raise ValueError("a part of it declares an impossible size")
        return zstandard.ZstdDecompressor().decompress(frame)
    except zstandard.ZstdError:
        raise ValueError("a part of it is no Zstandard frame") from None


class Stream:
    """Gives back what `compress` was given, to a caller who knows each array's type and size.

    >>> stream = Stream(compress([np.array([7], "<u4"), np.array([0.5, 2], "<f4")]), 12)
    >>> stream.take("<u4", 1).tolist(), stream.take("<f4", 2).tolist()
    ([7], [0.5, 2.0])
    """

    def __init__(self, frame: bytes, limit: int) -> None:
        self.rest = np.frombuffer(decompress(frame, limit), np.uint8)

    def take(self, dtype: Any, count: int) -> np.ndarray:
        size = np.dtype(dtype).itemsize * count
        if not 0 <= size <= len(self.rest):
            raise ValueError("a B-scan has fewer values than it declares")
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken.copy().view(dtype)  # the copy is aligned
