"""`evaluate segmentation` of images: a model's boundaries against drawn ones."""

import math
from collections.abc import Sequence
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from octmonai import workers
from octmonai.evaluation.held_out import choose_scored, model_names
from octmonai.evaluation.rendering import REPORT, encode, plain, write_report
from octmonai.evaluation.reporting import metric_name, reporting, scores_of
from octmonai.evaluation.summary import Row
from octmonai.io.recordings.finding import Paths
from octmonai.io.tables import as_text, write_csv
from octmonai.locations import SEGMENTATION
from octmonai.models.model import Source
from octmonai.segment.labels import LabelledScans
from octmonai.segment.model import SegmenterModel, spacing_of

_ERRORS = ("ilm_error", "bm_error", "csi_error")


def score_bscan(found: np.ndarray, drawn: np.ndarray, unit: float = 1) -> dict[str, float]:
    """Boundaries (boundary, aline), in the A-lines where a CSI is drawn."""
    found, drawn = (rows[:, np.isfinite(drawn[2])] * unit for rows in (found, drawn))
    overlap = np.maximum(np.minimum(found[2], drawn[2]) - np.maximum(found[1], drawn[1]), 0)
    ours, theirs, both = found[2] - found[1], drawn[2] - drawn[1], np.isfinite(overlap)
    return dict(zip(_ERRORS, map(finite_mean, np.abs(found - drawn)), strict=True)) | {
        "dice": float(2 * np.nansum(overlap) / (np.nansum(ours) + np.nansum(theirs) or 1)),
        "empty": float(np.isnan(found[2]).mean()),
        "thickness": finite_mean(ours[both]),
        "drawn_thickness": finite_mean(theirs[both]),
    }


def evaluate_images(
    images: Paths | None,
    truth: str | PathLike[str] | None,
    models: Sequence[Source],
    pixel_um: Sequence[float] | None,
    part: str,
    output_dir: str | PathLike[str],
    settings: dict[str, Any],
    device: Any = None,
) -> list[Row]:
    """Write `metrics.csv` (means), `scores.csv` (each B-scan) and `report.html`.

    Of the images that a model was trained with, only `part` is scored; of others, all.
    """
    scans, loaded = LabelledScans(images, truth), [SegmenterModel.load(m, device) for m in models]
    known = any(model.card.data.get("fingerprint") == scans.fingerprint() for model in loaded)
    _, scored, description = choose_scored(
        scans, loaded, part if known else "all", "auto", lambda _: scans.split()
    )
    sizes = {index: spacing_of(scans.bscans[index][0], pixel_um)[1] for index in scored}
    unit, folder, rows = "um" if all(sizes.values()) else "pixels", Path(output_dir), list[Row]()
    with reporting(folder, scans.inputs, SEGMENTATION, "evaluate segmentation", settings) as (
        stage,
        run,
    ):
        for name, model in zip(model_names(loaded), loaded, strict=True):
            for volume, indices in groupby(scored, lambda index: scans.bscans[index][0]):
                found = model.search(volume, pixel_um).rows
                for index in indices:
                    _, at, drawn = scans.bscans[index]
                    scores = score_bscan(found[at], drawn, (unit == "um" and sizes[index]) or 1)
                    rows.append(
                        {"method": name, "file": as_text(scans.names[index]), "bscan": at} | scores
                    )
        groups = {name: list(own) for name, own in groupby(rows, lambda row: row["method"])}
        results = [
            {"method": name} | _summary(own) | {"unit": unit} for name, own in groups.items()
        ]
        write_csv(stage / "metrics.csv", results)
        write_csv(stage / "scores.csv", rows)
        shown = unit.replace("um", "µm")
        plot = _bland_altman(groups, results, shown)
        write_report(
            stage,
            "segmentation.html",
            results=results,
            agreement=plot,
            unit=shown,
            description=description,
        )
        run.log_metrics(
            {f"{metric_name(r['method'])}/{k}": x for r in results for k, x in scores_of(r).items()}
        )
    for row in results:
        workers.say(
            f"{row['method']}: Dice {row['dice']:.3f}, CSI error {row['csi_error']:.1f} {shown}"
        )
    workers.say(f"The report is {folder / REPORT}")
    return results


def finite_mean(values: Any) -> float:
    return float(np.nanmean(values)) if np.isfinite(values).any() else math.nan


def _pairs(rows: list[Row]) -> np.ndarray:
    pairs = np.array([(row["thickness"], row["drawn_thickness"]) for row in rows])
    return pairs[np.isfinite(pairs).all(axis=1)].T


def _summary(rows: list[Row]) -> Row:
    result = {key: finite_mean([row[key] for row in rows]) for key in (*_ERRORS, "dice", "empty")}
    ours, theirs = _pairs(rows)
    if len(ours) > 2 and ours.std() * theirs.std():
        bias, spread = float(np.mean(ours - theirs)), 1.96 * float(np.std(ours - theirs, ddof=1))
        result |= {"thickness_r": float(np.corrcoef(ours, theirs)[0, 1]), "bias": bias}
        result |= {"agreement_low": bias - spread, "agreement_high": bias + spread}
    return result


def _bland_altman(groups: dict[str, list[Row]], results: list[Row], unit: str) -> bytes:
    figure = Figure(figsize=(5.5 * len(groups), 4), layout="constrained")
    for axes, row in zip(
        figure.subplots(1, len(groups), sharey=True, squeeze=False)[0], results, strict=True
    ):
        ours, theirs = _pairs(groups[row["method"]])
        axes.plot((ours + theirs) / 2, ours - theirs, "o", alpha=0.6)
        for key, style in (("bias", "-"), ("agreement_low", "--"), ("agreement_high", "--")):
            axes.axhline(row.get(key, math.nan), color="grey", linestyle=style)
        axes.set(
            title=plain(row["method"]),
            xlabel=f"mean of both ({unit})",
            ylabel=f"model less drawn ({unit})",
        )
    return encode(figure, "png")
