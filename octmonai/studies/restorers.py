"""Training and scoring several of the first paper's methods in one study's folder."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from octmonai.bundle import run_bundle
from octmonai.evaluation.held_out import model_names
from octmonai.evaluation.rendering import REPORT
from octmonai.locations import RESTORATION, config_files
from octmonai.models.card import read_card
from octmonai.models.model import Model, model_of
from octmonai.restoration.model import RestorerModel
from octmonai.studies.sizes import Size

CLASSICAL = ("sbd", "ksvd", "lmc")
_TYPES = {"method": str, "unit": str, "bits": int}


def train_method(
    method: str, folder: Path, bits: Sequence[int], size: Size, **options: Any
) -> list[Path]:
    """One network for all of `bits`, or a classical method's settings for each."""
    groups = [[depth] for depth in bits] if method in CLASSICAL else [list(bits)]
    folders = [folder / "_".join(map(str, [method, *group])) for group in groups]
    configs = config_files(RESTORATION, "train", method)
    for group, own in zip(groups, folders, strict=True):
        print(f"Training {own}", flush=True)
        run_bundle(configs, output_dir=own, bits=group, **options, **size.options(method))
    return folders


def score_models(
    models: Sequence[Path], folder: Path, bundle: str = RESTORATION, **options: Any
) -> list[dict[str, Any]]:
    """The rows of a bundle's evaluation, which is run unless `folder` already has its report."""
    if not (folder / REPORT).is_file():
        configs = config_files(bundle, "evaluate")
        run_bundle(configs, output_dir=folder, model=list(models), **options)
    with (folder / "metrics.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    # A study compares methods, and one method may have a folder for each bit depth.
    loaded = [model_of(read_card(own), own) for own in models]
    names = dict(zip(model_names(loaded), map(_method_name, loaded), strict=True))
    for row in rows:
        row["method"] = names.get(row["method"], row["method"])
    return [{k: _TYPES.get(k, float)(text) for k, text in row.items() if text} for row in rows]


def _method_name(model: Model) -> str:
    return model.card.method + "_adapted" * bool(
        isinstance(model, RestorerModel) and model.card.scanner
    )
