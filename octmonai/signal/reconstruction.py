"""Fringes to dBFS images: background, k-linearisation, dispersion, window and FFT."""

import numpy as np

from octmonai.errors import InputError, note
from octmonai.scanner import Scanner
from octmonai.signal.background import background, mean_aline
from octmonai.signal.decoding import to_codes
from octmonai.signal.gridding import Plan, make_plan
from octmonai.signal.kernels import image_db, image_field
from octmonai.signal.lanes import LANES
from octmonai.signal.quantisation import truncate
from octmonai.signal.repeats import average_power, check_repeats
from octmonai.threads import in_parallel

EMPTY_POWER = 1e-20  # -200 dBFS, where there is no signal at all
FEW_ALINES = 8
_REMEDY = (
    "Give a recording without the sample as --background or reference, or set background: none."
)


def reconstruct(codes: np.ndarray, scanner: Scanner, bits: int | None = None) -> np.ndarray:
    """`octmonai.reconstruct` on the CPU."""
    volume, scanner = admit(codes, scanner, bits)
    images = average_power(reconstruct_volume(volume, scanner), scanner.repeats)
    return images if np.ndim(codes) == 3 else images[0]


def reconstruct_complex(codes: np.ndarray, scanner: Scanner, bits: int | None = None) -> np.ndarray:
    """Like `reconstruct`, but the complex signal, with magnitude 1 at 0 dBFS, of every repeat."""
    volume, scanner = admit(codes, scanner, bits)
    fields = np.empty((len(volume), scanner.depths, volume.shape[1]), np.complex64)
    in_parallel(
        lambda at: np.copyto(fields[at], reconstruct_field(volume[at], scanner)), len(volume)
    )
    return fields if np.ndim(codes) == 3 else fields[0]


def admit(codes: np.ndarray, scanner: Scanner, bits: int | None) -> tuple[np.ndarray, Scanner]:
    """A caller's array as a checked volume of codes at `bits`, and the scanner that fits it."""
    volume, scanner = to_codes(np.asarray(codes), scanner)
    if np.ndim(codes) == 2 and scanner.repeats > 1:
        scanner = scanner.replace(repeats=1)
    check_repeats(len(volume), scanner.repeats)
    warn_if_erased(volume[len(volume) // 2], scanner)
    if bits is None:
        return volume, scanner
    return truncate(volume, scanner.bits, bits), scanner.at_bits(bits)


def reconstruct_volume(volume: np.ndarray, scanner: Scanner) -> np.ndarray:
    """`reconstruct` for codes that are already decoded and truncated."""
    images = np.empty((len(volume), scanner.depths, volume.shape[1]), np.float32)
    in_parallel(lambda at: reconstruct_bscan(volume[at], scanner, images[at]), len(volume))
    return images


def reconstruct_bscan(
    codes: np.ndarray, scanner: Scanner, out: np.ndarray | None = None
) -> np.ndarray:
    """The image (depth, aline) of one B-scan of decoded codes."""
    return _transform(codes, background(codes, scanner), scanner, out)


def reconstruct_field(codes: np.ndarray, scanner: Scanner) -> np.ndarray:
    """The complex signal (depth, aline) of one B-scan, whose magnitude 1 is 0 dBFS."""
    plan, filled = _oriented_plan(scanner), fill_lanes(codes)
    parts = np.empty((2, scanner.depths, len(filled)), np.float32)
    image_field(filled, background(codes, scanner), plan.window * 2.0**-scanner.bits, plan, parts)
    field = np.empty((scanner.depths, len(codes)), np.complex64)
    field.real, field.imag = parts[..., : len(codes)]
    return field


def _oriented_plan(scanner: Scanner) -> Plan:
    plan = make_plan(scanner)
    if not scanner.flip_depth:
        return plan
    points, gains = plan.depth_points[::-1].copy(), plan.depth_gains[::-1].copy()
    return plan._replace(depth_points=points, depth_gains=gains)


def fill_lanes(codes: np.ndarray) -> np.ndarray:
    """A B-scan that is too narrow for the kernels, repeated until it is wide enough."""
    return codes if len(codes) >= LANES else np.resize(codes, (LANES, codes.shape[1]))


def _transform(
    codes: np.ndarray, offset: np.ndarray, scanner: Scanner, out: np.ndarray | None = None
) -> np.ndarray:
    out = np.empty((scanner.depths, len(codes)), np.float32) if out is None else out
    if len(codes) < LANES:
        out[:] = _transform(fill_lanes(codes), offset, scanner)[:, : len(codes)]
    else:
        plan = _oriented_plan(scanner)
        image_db(codes, offset, plan.window * 2.0**-scanner.bits, plan, EMPTY_POWER, out)
    return out


def warn_if_erased(codes: np.ndarray, scanner: Scanner) -> None:
    """Say so if this B-scan's sample is in its mean A-line, which is about to be subtracted."""
    if scanner.reference or scanner.background != "mean":
        return
    if len(codes) == 1:
        raise InputError(f"subtracting the mean A-line leaves nothing of one A-line. {_REMEDY}")
    if len(codes) < FEW_ALINES:
        note(
            f"The mean of only {len(codes)} A-lines holds much of the sample, so subtracting it "
            f"erases that too. {_REMEDY}"
        )
        return
    mean, _ = mean_aline(codes, scanner)
    # A spread of A-lines less the mean, and last a constant less the mean: what is taken away.
    probe = codes[np.linspace(0, len(codes) - 1, LANES).astype(int)]
    probe[-1] = mean.mean()
    image = _transform(probe, mean, scanner)[:: -1 if scanner.flip_depth else 1]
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
