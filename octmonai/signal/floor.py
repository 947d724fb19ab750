"""Inferring a noise floor that the quantiser hides.

How often the codes flip gives the power of signal and noise together, and the image shows how much
of that is signal. Where the signal is far stronger, the rest is a guess from what is usual. A small
regression, which `scripts/train_floor.py` fits to simulated scanners, weighs these and says how
sure it is.
"""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter, uniform_filter1d

from octmonai.io.tensors import load_tensors
from octmonai.scanner.profile import Scanner
from octmonai.signal.background import estimate_background
from octmonai.signal.bscan import transform
from octmonai.signal.code_power import code_power, power_to_db

WEIGHTS_FILE = Path(__file__).with_name("floor.safetensors")
QUANTILES = (0.16, 0.35, 0.84)  # the middle one is used: a floor that is too low shows less


class Floor(NamedTuple):
    level_db: float
    doubt_db: float = 0.0  # a standard deviation


def infer_floor(bscans: Sequence[np.ndarray], scanner: Scanner) -> Floor:
    """The median of what each B-scan's coarse codes suggest."""
    features, totals = zip(*(floor_features(codes, scanner) for codes in bscans), strict=True)
    values, weights = np.array(features), _weights()
    for layer in range(len(weights) // 2):
        values = values @ weights[f"{layer}.weight"].T + weights[f"{layer}.bias"]
        values = np.tanh(values) if 2 * layer + 2 < len(weights) else values
    low, level, high = np.median(10 * values + np.array(totals)[:, None], axis=0)
    return Floor(round(float(np.clip(level, -150, -0.1)), 1), abs(float(high - low)) / 2)


def floor_features(codes: np.ndarray, scanner: Scanner) -> tuple[np.ndarray, float]:
    """What the regression sees, and the level of signal and noise together, which it counts
    from."""
    codes = codes[~estimate_background(codes, scanner).saturated]
    background = estimate_background(codes, scanner)
    power = code_power(codes, background.spectrum, scanner)
    fringe = max(power.total - power.quantiser, 1e-9 * power.uniform)
    image = transform(codes, background, scanner)[:: -1 if scanner.flip_depth else 1]
    image = (
        np.exp(image[4:] * np.float32(math.log(10) / 10)) * np.float32(4.0**scanner.bits) + 1e-20
    )
    rows, total = (
        uniform_filter1d(image.mean(axis=1, dtype=float), 9).clip(1e-20),
        image.mean(dtype=float),
    )
    least, low, middle, high = np.percentile(rows, [3, 15, 50, 90])
    patches = uniform_filter(image[::2], (7, 13))[::4, ::6].clip(1e-20)
    quiet, usual = np.percentile(power.line_power, [5, 50]) + 1e-12
    ratios = [
        *(fringe / each for each in (power.uniform, power.total, total)),
        *(
            each / total
            for each in (least, low, middle, high, *np.percentile(patches, [10, 50, 90, 99]))
        ),
        *(
            abs(each) / fringe + 1e-3
            for each in (total - low, total - middle, low - power.quantiser)
        ),
        low / (power.quantiser + 1e-12),
        np.mean(image**2, dtype=float) / total**2 + 1e-9,
        quiet / power.total,
        usual / power.total,
        np.ptp(background.mean) + 0.1,
        (background.mean.max() + 0.5) / 2**scanner.bits,
        np.mean(power.variance > 0) + 1e-3,
        np.mean(power.variance > 0.1) + 1e-3,
        fringe / power.uniform * 4.0 ** (8 - scanner.bits),
        len(codes) / 100,
    ]
    signed = [(total - low) / fringe, (low - power.quantiser) / fringe, scanner.bits / 4 - 1.5]
    features = np.r_[np.log10(np.maximum(ratios, 1e-6)), np.clip(signed, -3, 3), scanner.dithered]
    return features.astype(np.float32), power_to_db(fringe, scanner)


@cache
def _weights() -> dict[str, np.ndarray]:
    return load_tensors(WEIGHTS_FILE, "Install octmonai again.")[0]
