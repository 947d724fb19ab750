"""Converter codes: their range, and what a cheaper converter would have recorded."""

import numpy as np

from octmonai.errors import InputError, note
from octmonai.scanner import Scanner
from octmonai.scanner.profile import check_bits


def truncate(codes: np.ndarray, source_bits: int, bits: int) -> np.ndarray:
    """Keep the top `bits` bits, as a cheaper converter would.

    >>> truncate(np.array([0, 2048, 4095], np.uint16), 12, 3)
    array([0, 4, 7], dtype=uint16)
    """
    check_bits(bits, source_bits)
    if codes.dtype.kind == "f":
        return codes if bits == source_bits else np.floor(codes / 2 ** (source_bits - bits))
    # A shift, because codes * 2**bits overflows 16 bits.
    return codes >> int(source_bits - bits)


def decode(values: np.ndarray, scanner: Scanner) -> np.ndarray:
    """Values as a file holds them, to contiguous codes that count from 0.

    Whole numbers become uint16, and fractions (of averaged or corrected spectra) float32.
    """
    if values.dtype.kind not in "uif":
        raise InputError(f"it holds {values.dtype} values, not converter codes. Give raw fringes.")
    if scanner.shift:
        values = values // 2**scanner.shift if values.dtype.kind == "f" else values >> scanner.shift
    if scanner.signed:
        values = values + np.float32(2 ** (scanner.bits - 1))
    if values.dtype.kind != "u" or values.dtype.itemsize > 2:
        check_range(values, scanner)
    codes = np.ascontiguousarray(values, np.uint16)
    if values.dtype.kind == "f" and not np.array_equal(codes, values):
        return np.ascontiguousarray(values, np.float32)
    return codes


def check_range(codes: np.ndarray, scanner: Scanner) -> None:
    """Refuse codes that the stated converter cannot have recorded."""
    low, high, bits = codes.min(), codes.max(), scanner.bit_depth or 16
    if not np.isfinite([low, high]).all():
        raise InputError("it holds NaN or infinite values. Check dtype, or remove those A-lines.")
    if low < 0 and not scanner.signed:
        raise InputError(
            f"it holds negative values, down to {low:g}. Set signed: true in the scanner profile "
            "if these are a converter's signed codes; else check dtype and byte_order."
        )
    if low < 0 or high > 2**bits - 1:
        worst = (low if low < 0 else high) - np.float64(scanner.signed * 2 ** (bits - 1))
        raise InputError(
            f"it holds the code {worst:g}, beyond the range of {bits} bits. Correct bit_depth in "
            "the scanner profile, or set shift if the codes sit in the top of each word."
        )


def with_bit_depth(scanner: Scanner, highest_code: float) -> Scanner:
    """For a profile without `bit_depth`: the fewest bits that hold the codes."""
    bits = max(int(np.ceil(highest_code)).bit_length(), 1)
    note(f"bit_depth is not set; using {bits}, the fewest bits that hold the codes.")
    return scanner.replace(bit_depth=bits)
