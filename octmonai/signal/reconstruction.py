"""A caller's array of fringes to dBFS images."""

from collections.abc import Iterator

import numpy as np

from octmonai._kernels.lanes import LANES
from octmonai.errors import InputError, note
from octmonai.scanner import Scanner
from octmonai.scanner.profile import as_scanner
from octmonai.signal.background import estimate_background
from octmonai.signal.bscan import reconstruct_bscan, reconstruct_field, transform
from octmonai.signal.decoding import to_codes
from octmonai.signal.noise import EXAMPLES, at_bits
from octmonai.signal.picking import evenly
from octmonai.signal.quantisation import scanner_of, truncate
from octmonai.signal.repeats import average_power, check_repeats
from octmonai.threads import in_parallel

FEW_ALINES = 8
_REMEDY = (
    "Give a recording without the sample as --background or reference, or set background: none."
)


def reconstruct(codes: np.ndarray, scanner: Scanner, bits: int | None = None) -> np.ndarray:
    """`octmonai.reconstruct` on the CPU."""
    volume, scanner = validate_codes(codes, scanner, bits)
    images = average_power(reconstruct_volume(volume, scanner), scanner.repeats)
    return images if np.ndim(codes) == 3 else images[0]


def reconstruct_complex(codes: np.ndarray, scanner: Scanner, bits: int | None = None) -> np.ndarray:
    """Like `reconstruct`, but the complex signal, with magnitude 1 at 0 dBFS, of every repeat."""
    volume, scanner = validate_codes(codes, scanner, bits)
    fields = np.empty((len(volume), scanner.depths, volume.shape[1]), np.complex64)
    in_parallel(
        lambda at: np.copyto(fields[at], reconstruct_field(volume[at], scanner)), len(volume)
    )
    return fields if np.ndim(codes) == 3 else fields[0]


def validate_codes(
    codes: np.ndarray, scanner: Scanner, bits: int | None
) -> tuple[np.ndarray, Scanner]:
    """A caller's array as a checked volume of codes at `bits`, and the scanner that fits it."""
    volume, scanner = to_codes(np.asarray(codes), scanner_of(codes, as_scanner(scanner)))
    if np.ndim(codes) == 2 and scanner.repeats > 1:
        scanner = scanner.replace(repeats=1)
    check_repeats(len(volume), scanner.repeats)
    warn_if_erased(volume[len(volume) // 2], scanner)
    if bits is None:
        return volume, scanner
    coarse = np.asarray(truncate(volume, scanner.bits, bits))
    return coarse, at_bits(scanner, bits, examples_of(volume))


def examples_of(volume: np.ndarray) -> Iterator[np.ndarray]:
    """The B-scans that a volume's noise floor is taken from."""
    return (volume[index] for index in evenly(len(volume), EXAMPLES))


def reconstruct_volume(volume: np.ndarray, scanner: Scanner) -> np.ndarray:
    """`reconstruct` for codes that are already decoded and truncated."""
    images = np.empty((len(volume), scanner.depths, volume.shape[1]), np.float32)
    in_parallel(lambda at: reconstruct_bscan(volume[at], scanner, images[at]), len(volume))
    return images


def warn_if_erased(codes: np.ndarray, scanner: Scanner) -> None:
    """Say so if this B-scan's sample is in its mean A-line, which is about to be subtracted."""
    if scanner.reference or scanner.background == "none":
        return
    if len(codes) == 1:
        raise InputError(f"subtracting the mean A-line leaves nothing of one A-line. {_REMEDY}")
    if len(codes) < FEW_ALINES:
        note(
            f"The mean of only {len(codes)} A-lines holds much of the sample, so subtracting it "
            f"erases that too. {_REMEDY}"
        )
        return
    background = estimate_background(codes, scanner)._replace(drift=None)
    # A spread of A-lines less the mean, and last a constant less the mean: what is taken away.
    probe = codes[np.linspace(0, len(codes) - 1, LANES).astype(int)]
    probe[-1] = background.mean.mean()
    image = transform(probe, background, scanner)[:: -1 if scanner.flip_depth else 1]
    first = max(scanner.depths // 12, 4)  # the source's own spectrum lies before this depth
    removed, kept = image[first:, -1], image[first:, :-1]
    peak = int(removed.argmax())
    # Coarse steps put lines into the mean too, but none much above one step.
    step_db = -6.02 * scanner.bits
    if removed[peak] > max(kept.max(), np.median(removed) + 25, step_db + 12):
        note(
            f"Subtracting the mean A-line erases the brightest reflector, at depth {first + peak}, "
            f"as happens with a mirror or a level surface. {_REMEDY}"
        )
