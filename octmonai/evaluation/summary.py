"""Scores of single B-scans, gathered by method and bit depth."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

Row = dict[str, Any]
FULL_DEPTH, UNRESTORED, RESCALED, BLIND = "full_depth", "unrestored", "gain_offset", "blind"
PAPER_BITS = range(3, 9)
BASELINES = (UNRESTORED, RESCALED, BLIND)
TITLES = {
    "psnr": "PSNR (dB)",
    "paper_msssim": "Paper's MSSSIM",
    "corr2": "CORR2",
    "ssim": "SSIM",
    "ms_ssim": "MS-SSIM",
    "texture": "Texture",
    "native_psnr": "Native PSNR (dB)",
    "coverage": "Coverage",
    "error_ratio": "Error ratio",
}
_COSTS = ("training_minutes", "milliseconds")


def summarise(rows: Sequence[Row]) -> list[Row]:
    """Each score's mean, each cost, and then each score's standard deviation as `..._sd`."""
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["bits"]):
        groups[row["method"], row["bits"]].append(row)
    results = []
    for (method, bits), group in groups.items():
        scores, costs = (
            {key: [row[key] for row in group] for key in keys if key in group[0]}
            for keys in (TITLES, _COSTS)
        )
        result = {"method": method, "bits": bits}
        result |= {key: float(np.mean(own)) for key, own in scores.items()}
        # The median, since the first call of each method also warms it up.
        result |= {key: float(np.median(own)) for key, own in costs.items()}
        result |= {f"{k}_sd": float(np.std(own, ddof=len(own) > 1)) for k, own in scores.items()}
        results.append(result)
    return results


def beaten(results: Sequence[Row]) -> dict[str, list[int]]:
    """The models whose PSNR is below a baseline's, and at which bit depths."""
    floors: dict[int, float] = defaultdict(float)
    for row in results:
        if row["method"] in BASELINES:
            floors[row["bits"]] = max(floors[row["bits"]], row["psnr"])
    found = defaultdict(list)
    for row in results:
        if row["method"] not in BASELINES and row["psnr"] < floors[row["bits"]]:
            found[row["method"]].append(row["bits"])
    return found
