"""What a cheaper converter would have recorded."""

import math
from typing import Any

import numpy as np

from octmonai.scanner import Scanner
from octmonai.scanner.profile import check_bits
from octmonai.signal.gridding import make_plan

FULL_BITS = 12
HARMLESS_DB = 9  # quantisation noise this far below the floor leaves nothing to gain


class Codes(np.ndarray):
    """An array that remembers its bit depth through views and copies, but not arithmetic."""

    bit_depth: int | None = None
    decoded = False  # whether the profile's storage and scan keys have been applied

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, Codes):
            self.bit_depth, self.decoded = source.bit_depth, source.decoded

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if array is self:
            self.bit_depth = None
            return self
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


def with_bit_depth(codes: np.ndarray, bits: int, decoded: bool = False) -> Codes:
    marked = codes.view(Codes)
    marked.bit_depth, marked.decoded = bits, decoded
    return marked


def scanner_of(codes: Any, scanner: Scanner) -> Scanner:
    """The scanner at the bit depth that `codes` carry, as `Codes` or in a MONAI `MetaTensor`."""
    if isinstance(codes, Codes):
        bits, decoded = codes.bit_depth, codes.decoded
    else:
        bits, decoded = getattr(codes, "meta", {}).get("bit_depth"), True
    if bits is None or (not decoded and (scanner.shift or scanner.full_scale)):
        return scanner
    bits = int(np.max(np.asarray(bits)))  # a loader has one for each item of its batch
    scanner = scanner if scanner.bit_depth else scanner.replace(bit_depth=bits)
    return (scanner.decoded() if decoded else scanner).at_bits(min(bits, scanner.bits))


def truncate(codes: np.ndarray, source_bits: int, bits: int) -> np.ndarray:
    """Keep the top `bits` bits, as a cheaper converter would. The result carries its bit depth.

    >>> truncate(np.array([0, 2048, 4095], np.uint16), 12, 3).tolist()
    [0, 4, 7]
    """
    check_bits(bits, source_bits)
    decoded, kept = isinstance(codes, Codes) and codes.decoded, np.asarray(codes)
    if bits < source_bits and kept.dtype.kind == "f":
        kept = np.floor(kept / 2 ** (source_bits - bits))
    elif bits < source_bits:
        kept = kept >> int(source_bits - bits)  # a shift, because codes * 2**bits overflows
    return with_bit_depth(kept, bits, decoded)


def quantisation_db(scanner: Scanner) -> float:
    """The median level of a uniform quantiser's noise in the image, in dBFS."""
    window = make_plan(scanner).window
    return 10 * math.log10(math.log(2) * float(window @ window) * 4.0**-scanner.bits / 12)
