"""What lossy packing did to the images."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from octmonai.metrics import psnr, ssim
from octmonai.scanner import Scanner
from octmonai.signal.bscan import EMPTY_POWER, reconstruct_bscan, reconstruct_field
from octmonai.signal.display import resize, to_picture
from octmonai.threads import in_order


class Quality(NamedTuple):
    """Means over `bscans` B-scans. The pictures are scored at 256 × 256, as everywhere else."""

    bscans: int
    psnr: float
    ssim: float
    noise_db: float  # the error of the complex signal, as the median that such noise would have


def measure_quality(
    pair_of: Callable[[int], tuple[np.ndarray, np.ndarray]], bscans: Iterable[int], scanner: Scanner
) -> Quality:
    """`pair_of` gives a B-scan's codes after and before packing. The scanner needs `display_db`."""
    linear = scanner.replace(background="mean") if scanner.background == "robust" else scanner

    def score(index: int) -> tuple[float, float, float]:
        pair = pair_of(index)
        after, before = (resize(to_picture(reconstruct_bscan(c, scanner), scanner)) for c in pair)
        error = reconstruct_field(pair[0], linear) - reconstruct_field(pair[1], linear)
        return psnr(after, before), ssim(after, before), float(np.mean(np.abs(error) ** 2))

    scores = list(in_order(score, bscans))
    peak, similarity, power = np.mean(scores, axis=0).tolist()
    noise_db = 10 * math.log10(math.log(2) * power + EMPTY_POWER)
    return Quality(len(scores), peak, similarity, round(noise_db, 1))


def with_packing_noise(profile: Scanner, quality: Quality) -> Scanner:
    """The noise of an earlier packing stays, and the new adds to it."""
    levels = [quality.noise_db, *[profile.packing_noise_db] * profile.lossy]
    total = 10 * math.log10(np.sum(10 ** (np.array(levels) / 10)))
    return profile.replace(packing_noise_db=round(total, 1))
