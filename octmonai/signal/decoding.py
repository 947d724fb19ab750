"""From the values that a file holds to a converter's codes, counted from 0."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from octmonai.errors import InputError, note
from octmonai.scanner import Scanner
from octmonai.scanner.layout import code_scale
from octmonai.signal.contradictions import (
    FEWEST_SAMPLES,
    check_axis,
    check_words,
    doubts,
    other_period,
    sampled,
)
from octmonai.threads import in_parallel


class Extent(NamedTuple):
    """The range of some stored values, and whether all are whole numbers."""

    low: float
    high: float
    whole: bool
    step: float = np.inf  # the least difference that was seen between two values

    def joined(self, other: "Extent") -> "Extent":
        return Extent(
            min(self.low, other.low),
            max(self.high, other.high),
            self.whole and other.whole,
            min(self.step, other.step),
        )


def kept_part(values: np.ndarray, scanner: Scanner) -> np.ndarray:
    """Stored values (..., aline, sample) without the flyback and the ends of the sweep."""
    if scanner.keep_alines and scanner.keep_alines[1] > values.shape[-2]:
        raise InputError(
            f"it has {values.shape[-2]} A-lines per B-scan, but keep_alines ends at "
            f"{scanner.keep_alines[1]}. Correct that in the scanner profile."
        )
    return values[..., slice(*scanner.keep_alines or [None]), slice(*scanner.crop or [None])]


def measure(values: np.ndarray, scanner: Scanner) -> Extent:
    if values.dtype.kind not in "uif":
        raise InputError(f"it holds {values.dtype} values, not converter codes. Give raw fringes.")
    values = kept_part(values, scanner)
    high = float(values.max())
    # The usual case needs no second look: unsigned codes cannot be too low.
    fits = values.dtype.kind == "u" and scanner.bit_depth and high < 2**scanner.bits
    low = 0.0 if fits and not scanner.full_scale else float(values.min())
    if not np.isfinite([low, high]).all():
        raise InputError("it holds NaN or infinite values. Check dtype, or remove those A-lines.")
    whole = values.dtype.kind != "f" or np.array_equal(values, values.round())
    if scanner.bit_depth or not scanner.full_scale:
        return Extent(low, high, whole)
    steps = np.diff(np.unique(values.flat[:16384]))
    return Extent(low, high, whole, float(steps.min(initial=high - low or 1)))


def resolve_defaults(scanner: Scanner, extent: Extent) -> Scanner:
    """Fill in what the values themselves decide: their sign, and a missing `bit_depth`."""
    keys: dict[str, object] = {}
    largest = max(extent.high, -extent.low, 1e-30)
    if scanner.full_scale:
        if scanner.bit_depth:
            return scanner
        bits = int(np.clip(np.log2(np.ptp(scanner.full_scale) / extent.step).round(), 1, 16))
        note(f"bit_depth is not set; using {bits}, from the smallest step between the values.")
        return scanner.replace(bit_depth=bits)
    if scanner.bit_depth is None and not extent.whole:
        top = float(2 ** np.ceil(np.log2(largest)))
        ends = [-top if extent.low < 0 else 0.0, top]
        note(f"full_scale is not set; using {ends}, which holds the values.")
        return scanner.replace(bit_depth=16, full_scale=ends)
    if extent.low < -0.5 * scanner.dithered and "signed" not in scanner.model_fields_set:
        keys["signed"] = True
    if scanner.bit_depth is None:
        signed = scanner.signed or bool(keys)
        reach = int(max(extent.high, -extent.low - 1)) >> scanner.shift
        keys["bit_depth"] = min(max(reach.bit_length() + signed, 1), 16)
        note(
            f"bit_depth is not set; using {keys['bit_depth']}, the fewest bits that hold the codes."
        )
    return scanner.replace(**keys) if keys else scanner


def check_extent(extent: Extent, scanner: Scanner) -> None:
    """Refuse values that the stated converter cannot have recorded."""
    zero, step = code_scale(scanner)
    low, high, levels = (extent.low - zero) / step, (extent.high - zero) / step, 2**scanner.bits
    span = f"it holds values from {extent.low:g} to {extent.high:g}"
    if scanner.full_scale:
        if low < -0.01 or high > levels + 0.01:
            raise InputError(f"{span}, beyond full_scale. Correct that in the scanner profile.")
    elif low < -0.5 * scanner.dithered or high >= levels:
        raise InputError(
            f"{span}, beyond the range of {scanner.bits} bits. {_fitting_keys(extent, scanner)}"
        )
    elif not (extent.whole or scanner.lossy) and extent.high - extent.low < levels / 128:
        raise InputError(
            f"{span}, which look like volts, not {scanner.bits}-bit codes. "
            "Set full_scale: [lowest, highest] in the scanner profile."
        )


def _fitting_keys(extent: Extent, scanner: Scanner) -> str:
    signed = extent.low < -0.5 * scanner.dithered
    reach = int(max(extent.high, -extent.low - 1)) >> scanner.shift
    extra = reach.bit_length() + signed - scanner.bits
    if extra <= 0:
        return f"Set signed: {str(signed).lower()} in the scanner profile."
    return (
        f"Correct bit_depth in the scanner profile ({scanner.bits + extra} bits hold them), or set "
        f"shift: {scanner.shift + extra} if the codes sit in the top of each word."
    )


def check_bscan(values: np.ndarray, scanner: Scanner, headerless: bool = False) -> list[str]:
    """Refuse a B-scan's stored values if they were plainly misread. Returns lesser doubts.

    In a `headerless` file, nothing but the profile says what the bytes are.
    """
    kept, (alines, samples) = kept_part(values, scanner), values.shape
    check_words(kept[sampled(len(kept))], scanner if headerless else None)
    if values.dtype.kind not in "uif":
        return []
    doubt = None
    if alines >= FEWEST_SAMPLES and not headerless:
        across = kept[:, sampled(kept.shape[1])].T.astype(float)
        if len(kept) >= FEWEST_SAMPLES and np.isfinite(across).all():
            doubt = check_axis(across, alines, "A-lines", samples)
    if not doubt and (period := other_period(values)):
        repeats = f"its spectrum repeats every {period} values, not {samples}."
        if headerless:
            raise InputError(f"{repeats} Set samples: {period} in the scanner profile.")
        doubt = f"{repeats} Unless that is a fringe, reshape the array and set samples: {period}."
    return [doubt] if doubt else []


def doubts_on_codes(values: np.ndarray, extent: Extent, scanner: Scanner) -> list[str]:
    """Clipping, constant A-lines and unused bits, going by a B-scan and its recording's range."""
    kept = kept_part(values, scanner)
    return doubts(kept[sampled(len(kept))], extent.low, extent.high, scanner)


def decode(values: np.ndarray, scanner: Scanner, first_bscan: int = 0) -> np.ndarray:
    """Checked values (bscan, aline, sample) as the contiguous codes of `scanner.decoded()`.

    Whole numbers become uint16, and fractions (of averaged or corrected spectra) float32.
    """
    values = kept_part(values, scanner)
    if scanner.bidirectional:
        backward = slice(1 - first_bscan % 2, None, 2)
        values = values.copy()
        values[backward] = values[backward, ::-1].copy()
    zero, step = code_scale(scanner)
    if values.dtype.kind != "f" and not scanner.full_scale:
        values = values >> scanner.shift if scanner.shift else values
        if zero:  # the sum wraps around, which is what a negative value needs
            return np.add(values, round(-zero / step), dtype=np.uint16, casting="unsafe", order="C")
        return np.ascontiguousarray(values, np.uint16)
    # Single precision serves unless the range lies far from zero.
    precision = np.result_type(values, np.float32 if abs(zero) <= step * 2**16 else np.float64)
    exact = np.subtract(values, zero, dtype=precision, order="C")
    exact /= step
    exact.clip(0, 2**scanner.bits - 1, out=exact)
    if _nearly_whole(exact[:, :1]) and _nearly_whole(exact):
        return exact.round(out=exact).astype(np.uint16)
    return exact.astype(np.float32, copy=False)


def _nearly_whole(codes: np.ndarray) -> bool:
    """Volts that were worked out from codes miss them by a rounding error."""
    misses = codes.round()
    misses -= codes
    return bool(np.abs(misses, out=misses).max() < 0.02)


def to_codes(values: np.ndarray, scanner: Scanner) -> tuple[np.ndarray, Scanner]:
    """A caller's array, of one B-scan or several, as a volume of codes and their scanner."""
    if values.ndim not in (2, 3) or values.shape[-1] != scanner.samples or not values.size:
        raise InputError(
            f"the fringes have shape {values.shape}, not (bscan, aline, {scanner.samples}). "
            "Correct samples in the scanner profile, or put the samples on the last axis."
        )
    if scanner.lost_bscans:
        raise InputError(
            "the profile names lost_bscans, which hold no data. Leave those B-scans out, and "
            'give scanner.without("lost_bscans").'
        )
    volume, extents = values.reshape(-1, *values.shape[-2:]), []
    found = check_bscan(middle := volume[len(volume) // 2], scanner)
    in_parallel(lambda index: extents.append(measure(volume[index], scanner)), len(volume))
    extent = reduce(Extent.joined, extents)
    scanner = resolve_defaults(scanner, extent)
    check_extent(extent, scanner)
    for doubt in (*found, *doubts_on_codes(middle, extent, scanner)):
        note(f"The array: {doubt}")
    return decode(volume, scanner), scanner.decoded()
