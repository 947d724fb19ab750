"""From the restorer's output to a dBFS image and its expected error."""

import math

import numpy as np

from octmonai.scanner import Scanner
from octmonai.signal.display import BLACK_BELOW_NOISE_DB
from octmonai.signal.evidence import NEPERS_PER_DB
from octmonai.signal.quantisation import FULL_BITS, quantisation_db

# The errors have longer tails than a Gaussian's. Scaled by this, 1.645 deviations hold nine in ten.
_TAILS = np.float32(0.85)
# Noise alone makes three neighbouring A-lines this much brighter than their depth 6% of the time.
_STANDS_OUT = 2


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
    if scanner.packing_noise_db is not None:
        plain = _refilled(plain, noise_db, scanner.packing_noise_db)
    image, deviation = own_estimate(output, plain.shape[1], noise_db, scanner)
    if trust.min() < 1:
        image = plain + trust * (image - plain)
        deviation = trust * deviation + (1 - trust) * _plain_deviation(plain, noise_db, scanner)
    return image, deviation


def own_estimate(
    output: np.ndarray, alines: int, noise_db: float, scanner: Scanner
) -> tuple[np.ndarray, np.ndarray]:
    """`finish` where the restorer is wholly trusted, which needs no plain image."""
    level, deviation = output[:, : scanner.depths, :alines][:, :: -1 if scanner.flip_depth else 1]
    image = level + np.float32(noise_db)
    return np.maximum(image, noise_db - BLACK_BELOW_NOISE_DB, out=image), _TAILS * deviation


def allowing_for_reflectors(
    image: np.ndarray, deviation: np.ndarray, plain: np.ndarray
) -> np.ndarray:
    """The deviation, widened wherever the `plain` image shows a lone reflector that the restorer
    has judged more likely to be noise."""
    from scipy.ndimage import maximum_filter1d, uniform_filter1d

    power = np.exp(np.float32(NEPERS_PER_DB) * plain)
    noise = np.sort(power, axis=1)[:, power.shape[1] // 2, None] / np.float32(math.log(2))
    local = uniform_filter1d(power, 3, axis=1)
    level = np.log(np.maximum(local, 1e-30)) / np.float32(NEPERS_PER_DB)
    missed = np.where(local > _STANDS_OUT * noise, level - image, 0)
    return np.maximum(deviation, maximum_filter1d(missed, 3, axis=1) / np.float32(2.5))


def _refilled(plain: np.ndarray, noise_db: float, packing_db: float) -> np.ndarray:
    """Steps coarser than the noise round it to zero. Give empty space back the power it lost."""
    # In units of the floor's mean power, which lies a factor of 1 / ln 2 above its median.
    power = np.exp(NEPERS_PER_DB * (plain - np.float32(noise_db))) * np.float32(math.log(2))
    most = max(10 ** ((packing_db - noise_db) / 10) - 1, 0)
    power += np.clip(1 - np.percentile(power.mean(axis=1), 25), 0, most)
    level = np.log(power / np.float32(math.log(2)) + 1e-20) / np.float32(NEPERS_PER_DB)
    return np.maximum(level, -BLACK_BELOW_NOISE_DB) + np.float32(noise_db)


def _plain_deviation(plain: np.ndarray, noise_db: float, scanner: Scanner) -> np.ndarray:
    """What a little uniform noise does to each pixel, beyond a full-depth converter's own."""
    beyond = max(1 - 4.0 ** (scanner.bits - FULL_BITS), 0)
    level = np.maximum(plain, noise_db + 3)
    variance = np.float32(2 * beyond) * np.exp(NEPERS_PER_DB * (quantisation_db(scanner) - level))
    if scanner.packing_noise_db is not None:  # levels off at about that of new speckle
        variance += 1 / (0.4 + 0.3 * np.exp(NEPERS_PER_DB * (level - scanner.packing_noise_db)))
    return np.sqrt(variance) / np.float32(NEPERS_PER_DB)
