"""A recording's noise floor: measured where the codes are deep enough, and else estimated."""

import math
from collections.abc import Iterable

import numpy as np

from octmonai.errors import note, without_notes
from octmonai.scanner import Scanner
from octmonai.signal.bscan import reconstruct_bscan
from octmonai.signal.display import measure_noise_db
from octmonai.signal.quantisation import FULL_BITS, HARMLESS_DB, quantisation_db

EXAMPLES = 8  # evenly spread B-scans, which give one floor for the whole recording
_FEWEST_FLIPPING = 8  # camera pixels of a blank whose codes change
_LEAST_SHARE = 0.03  # of a blank's power that must be noise, for coarse codes to show how much


def measure_floor(bscans: Iterable[np.ndarray], scanner: Scanner) -> float | None:
    """The level of empty space in dBFS, or None where the quantiser's noise adds to it."""
    images = [reconstruct_bscan(codes, scanner)[scanner.shown] for codes in bscans]
    if not images:
        return None
    image = np.hstack(images)
    # The emptiest depths are partly so by chance: their medians scatter by 6.3 dB / sqrt(A-lines).
    floor = measure_noise_db(image[None]) + 1.28 * 6.3 / math.sqrt(image.shape[1])
    return _as_key(floor) if is_visible(floor, scanner) else None


def is_visible(floor_db: float, scanner: Scanner) -> bool:
    """Whether a floor that was measured on these codes is the scanner's, not the quantiser's."""
    return scanner.bits >= FULL_BITS or floor_db >= quantisation_db(scanner) + HARMLESS_DB


def floor_of_blank(codes: np.ndarray, scanner: Scanner) -> float | None:
    """The floor of a B-scan without a sample, or None if its codes do not show it."""
    from octmonai.signal.code_power import power_on_slopes, power_to_db
    from octmonai.signal.van_vleck import true_spectrum

    if len(codes) < 8:
        return None
    scanner = scanner.without("reference", "background")
    if (measured := measure_floor([codes], scanner)) is not None:
        return measured if np.ptp(codes, axis=0).any() else None
    if np.count_nonzero(np.ptp(codes, axis=0)) < _FEWEST_FLIPPING:
        return None
    # A source's drift and flicker move the codes too, but show at only a few depths. The more
    # the other depths scatter, the less of the power can be put down to those.
    low, usual = np.quantile(true_spectrum(codes, scanner), [0.16, 0.5])
    if (share := min(usual + (usual - low) / 2, 1)) < _LEAST_SHARE:
        return None
    return _as_key(power_to_db(share * power_on_slopes(codes, scanner), scanner))


def with_measured_floor(
    scanner: Scanner, bscans: Iterable[np.ndarray], blanks: Iterable[np.ndarray] = ()
) -> Scanner:
    """The scanner with `noise_db`, if that is not set and these B-scans or blanks show it."""
    if scanner.noise_db is not None:
        return scanner
    floor, source = measure_floor(bscans, scanner), f"{scanner.bits}-bit codes"
    if floor is None:  # of the blanks, the reference arm's has the most noise
        floors = (floor_of_blank(codes, scanner) for codes in blanks)
        floor, source = max(filter(None, floors), default=None), "background"
    if floor is None:
        return scanner
    note(f"noise_db is not set; using {floor}, measured on the {source}.")
    return scanner.replace(noise_db=floor)


def at_bits(scanner: Scanner, bits: int, bscans: Iterable[np.ndarray]) -> Scanner:
    """`scanner.at_bits`, which needs the noise to truncate a recorded reference rightly."""
    if scanner.reference and bits != scanner.bits:
        with without_notes():  # the level matters little, and to nothing else
            scanner = with_measured_floor(scanner, bscans)
    return scanner.at_bits(bits)


def _as_key(level_db: float) -> float:
    return round(min(max(level_db, -150.0), -0.1), 1)
