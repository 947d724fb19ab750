"""Training and scoring several of the first paper's methods in one study's folder."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from octmonai.bundle import run_bundle
from octmonai.locations import RESTORATION, config_files

CLASSICAL = ("sbd", "ksvd", "lmc")


def train_method(method: str, folder: Path, bits: Sequence[int], **options: Any) -> list[Path]:
    """One network for all of `bits`, or a classical method's settings for each."""
    groups = [[depth] for depth in bits] if method in CLASSICAL else [list(bits)]
    folders = [folder / "_".join(map(str, [method, *group])) for group in groups]
    for group, own in zip(groups, folders, strict=True):
        print(f"Training {own}", flush=True)
        run_bundle(
            config_files(RESTORATION, "train", method), output_dir=own, bits=group, **options
        )
    return folders


def score_models(
    models: Sequence[Path], folder: Path, bundle: str = RESTORATION, **options: Any
) -> list[dict[str, Any]]:
    """The rows of a bundle's evaluation, which is run unless `folder` already has its report."""
    if not (folder / "report.html").is_file():
        run_bundle(
            config_files(bundle, "evaluate"), output_dir=folder, model=list(models), **options
        )
    with (folder / "metrics.csv").open(newline="", encoding="utf-8") as file:
        return [
            {
                k: text if k in ("method", "unit") else int(text) if k == "bits" else float(text)
                for k, text in row.items()
                if text
            }
            for row in csv.DictReader(file)
        ]
