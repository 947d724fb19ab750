"""Scores of single B-scans, gathered by method and bit depth."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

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
    "training_minutes": "Training (min)",
    "milliseconds": "Per B-scan (ms)",
}


class Result(NamedTuple):
    method: str
    bits: int
    mean: dict[str, float]
    sd: dict[str, float]


def summarise(rows: list[dict[str, Any]]) -> list[Result]:
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["bits"]):
        groups[row["method"], row["bits"]].append(row)
    results = []
    for (method, bits), group in groups.items():
        values = {key: [row[key] for row in group] for key in TITLES if key in group[0]}
        mean = {key: float(np.mean(found)) for key, found in values.items()}
        if "milliseconds" in values:  # the first call of each method also warms it up
            mean["milliseconds"] = float(np.median(values["milliseconds"]))
        sd = {key: float(np.std(found, ddof=len(found) > 1)) for key, found in values.items()}
        results.append(Result(method, bits, mean, sd))
    return results


def write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    """Columns in the order in which they first appear; a score that a method lacks stays empty."""
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        table.writeheader()
        for row in rows:
            table.writerow({k: f"{v:.5f}" if isinstance(v, float) else v for k, v in row.items()})
