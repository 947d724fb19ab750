"""What a cheaper converter would have recorded."""

import math

import numpy as np

from octmonai.scanner import Scanner
from octmonai.scanner.profile import check_bits
from octmonai.signal.gridding import make_plan

FULL_BITS = 12
HARMLESS_DB = 9  # quantisation noise this far below the floor leaves nothing to gain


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


def quantisation_db(scanner: Scanner) -> float:
    """The median level of a uniform quantiser's noise in the image, in dBFS."""
    window = make_plan(scanner).window
    return 10 * math.log10(math.log(2) * float(window @ window) * 4.0**-scanner.bits / 12)
