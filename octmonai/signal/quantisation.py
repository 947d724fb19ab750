"""What a cheaper converter would have recorded."""

import numpy as np

from octmonai.scanner.profile import check_bits


def truncate(codes: np.ndarray, source_bits: int, bits: int) -> np.ndarray:
    """Keep the top `bits` bits, as a cheaper converter would.

    >>> truncate(np.array([0, 2048, 4095], np.uint16), 12, 3)
    array([0, 4, 7], dtype=uint16)
    """
    check_bits(bits, source_bits)
    if bits == source_bits:
        return codes
    if codes.dtype.kind == "f":
        return np.floor(codes / 2 ** (source_bits - bits))
    # A shift, because codes * 2**bits overflows 16 bits.
    return codes >> int(source_bits - bits)
