"""What lossy packing did to the images."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from octmonai.metrics import psnr, ssim
from octmonai.scanner import Scanner
from octmonai.signal.display import resize, to_picture
from octmonai.signal.reconstruction import EMPTY_POWER, reconstruct_bscan, reconstruct_field


class Quality(NamedTuple):
    """Means over `bscans` B-scans. The pictures are scored at 256 × 256, as everywhere else."""

    bscans: int
    psnr: float
    ssim: float
    noise_db: float  # the error of the complex signal, as the median that such noise would have


def measure_quality(pairs: Iterable[tuple[np.ndarray, np.ndarray]], scanner: Scanner) -> Quality:
    """`pairs` are B-scans of codes after and before packing. The scanner needs `display_db`."""
    scores = []
    for pair in pairs:
        after, before = (resize(to_picture(reconstruct_bscan(c, scanner), scanner)) for c in pair)
        error = reconstruct_field(pair[0], scanner) - reconstruct_field(pair[1], scanner)
        scores.append((psnr(after, before), ssim(after, before), np.mean(np.abs(error) ** 2)))
    peak, similarity, power = np.mean(scores, axis=0).tolist()
    noise_db = 10 * math.log10(math.log(2) * power + EMPTY_POWER)
    return Quality(len(scores), peak, similarity, round(noise_db, 1))
