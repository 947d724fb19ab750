"""Inferring a noise floor that the quantiser hides.

How often the codes flip gives the power of signal and noise together, and the emptiest part of
their true spectrum shows how much of that is noise. Where that part is wide and level, it is the
floor. Where it is not, a small regression weighs these clues against what is usual, and says how
sure it is. `scripts/train_floor.py` fits it to simulated scanners.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from octmonai.io.tensors import load_tensors
from octmonai.scanner.profile import Scanner
from octmonai.signal.background import mean_aline
from octmonai.signal.code_power import code_power, power_on_slopes, power_to_db
from octmonai.signal.gridding import make_plan
from octmonai.signal.van_vleck import true_spectrum

WEIGHTS_FILE = Path(__file__).with_name("floor.safetensors")
QUANTILES = (0.16, 0.35, 0.84)  # the middle one is used: a floor that is too low shows less
_BANDS = (0.03, 0.12, 0.25, 0.4, 0.55, 0.75, 0.95)  # quantiles of the spectrum that it sees
_MEASURED_DOUBT_DB = 1.0


class Floor(NamedTuple):
    level_db: float
    doubt_db: float = 0.0  # a standard deviation


class Clues(NamedTuple):
    features: np.ndarray  # what the regression sees
    total_db: float  # signal and noise together, which it counts from
    measured_db: float | None  # the floor, if the spectrum shows it


def infer_floor(bscans: Sequence[np.ndarray], scanner: Scanner) -> Floor:
    """The median of what each B-scan's coarse codes suggest."""
    low, level, high = np.median([_quantiles(floor_clues(c, scanner)) for c in bscans], axis=0)
    return Floor(round(float(np.clip(level, -150, -0.1)), 1), abs(float(high - low)) / 2)


def _quantiles(clues: Clues) -> np.ndarray:
    if clues.measured_db is not None:
        return clues.measured_db + _MEASURED_DOUBT_DB * np.array([-1, 0, 1])
    values, weights = clues.features, _weights()
    for layer in range(len(weights) // 2):
        values = weights[f"{layer}.weight"] @ values + weights[f"{layer}.bias"]
        values = np.tanh(values) if 2 * layer + 2 < len(weights) else values
    return clues.total_db + 10 * values


def floor_clues(codes: np.ndarray, scanner: Scanner) -> Clues:
    mean, saturated = mean_aline(codes, scanner)
    codes = codes[~saturated]
    power, on_slopes = code_power(codes, mean, scanner), power_on_slopes(codes, scanner)
    in_window = make_plan(scanner).window ** 2 @ (power.local_variance - power.distortion)
    fringe = max(float(in_window), on_slopes / 2)
    shares = np.quantile(true_spectrum(codes, scanner)[3:], _BANDS)
    ratios = [
        fringe / power.uniform,
        fringe / on_slopes,
        fringe / power.uniform * 4.0 ** (8 - scanner.bits),
        np.ptp(mean) + 0.1,
        (mean.max() + 0.5) / 2**scanner.bits,
        np.mean(power.variance > 0) + 1e-3,
        np.mean(power.variance > 0.1) + 1e-3,
        len(codes) / 100,
        *(np.quantile(power.line_power, [0.05, 0.5]) / power.total + 1e-3),
        *(np.abs(shares) + 1e-4),
    ]
    others = scanner.bits / 4 - 1.5, scanner.dithered
    features = np.r_[np.log10(np.maximum(ratios, 1e-6)), np.arcsinh(shares / 0.02), others]
    # Codes that cross only one threshold say nothing of the fringe's size in steps.
    shows = np.ptp(mean) > 1.5 and shares[1] > max(shares[4] / 2, 0.005)
    measured_db = power_to_db(fringe * shares[2], scanner) if shows else None
    return Clues(features.astype(np.float32), power_to_db(fringe, scanner), measured_db)


@cache
def _weights() -> dict[str, np.ndarray]:
    return load_tensors(WEIGHTS_FILE, "Install octmonai again.")[0]
