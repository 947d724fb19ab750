"""From the restorer's output to a dBFS image and its expected error."""

import numpy as np

from octmonai.scanner import Scanner
from octmonai.signal.display import BLACK_BELOW_NOISE_DB
from octmonai.signal.evidence import FULL_BITS, NEPERS_PER_DB, quantisation_db

# The errors have longer tails than a Gaussian's. Scaled by this, 1.645 deviations hold nine in ten.
_TAILS = np.float32(0.9)


def finish(
    output: np.ndarray | None,
    plain: np.ndarray,
    noise_db: float,
    trust: np.ndarray,
    scanner: Scanner,
) -> tuple[np.ndarray, np.ndarray]:
    """The image and its standard deviation in dB: the restorer's as far as `trust` goes, and
    else those of the `plain` image. `output` may be None where there is no trust at all."""
    if output is None or not trust.any():
        return plain, _plain_deviation(plain, noise_db, scanner)
    level, deviation = output[:, : len(plain), : plain.shape[1]][
        :, :: -1 if scanner.flip_depth else 1
    ]
    deviation = _TAILS * deviation
    image = np.maximum(level, -BLACK_BELOW_NOISE_DB) + np.float32(noise_db)
    if trust.min() < 1:
        image = plain + trust * (image - plain)
        deviation = trust * deviation + (1 - trust) * _plain_deviation(plain, noise_db, scanner)
    return image, deviation


def _plain_deviation(plain: np.ndarray, noise_db: float, scanner: Scanner) -> np.ndarray:
    """What a little uniform noise does to each pixel, beyond a full-depth converter's own."""
    beyond = max(1 - 4.0 ** (scanner.bits - FULL_BITS), 0)
    ratio = np.exp(NEPERS_PER_DB * (quantisation_db(scanner) - np.maximum(plain, noise_db + 3)))
    return np.sqrt(np.float32(2 * beyond) * ratio) / np.float32(NEPERS_PER_DB)
