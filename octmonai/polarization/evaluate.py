"""`evaluate synthesis`: its tables, its report and its MLflow run."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from octmonai import workers
from octmonai.data.subjects import split_cases
from octmonai.errors import InputError
from octmonai.evaluation.held_out import choose_scored, model_names
from octmonai.evaluation.rendering import REPORT, origin, write_report
from octmonai.evaluation.reporting import metric_name, reporting
from octmonai.io.tables import write_csv
from octmonai.locations import SYNTHESIS
from octmonai.models.model import Source
from octmonai.polarization.cohorts import PolarizationSet
from octmonai.polarization.model import (
    Estimate,
    SynthesisModel,
    Synthesizers,
    check_optics,
    check_scale,
)
from octmonai.polarization.scores import (
    LOOKUP,
    Item,
    Method,
    draw_gallery,
    fit_lookup,
    of_every_tissue,
    score_squares,
    summarise_squares,
)
from octmonai.polarization.transforms import SquareCrops


def evaluate_synthesis(
    data: PolarizationSet,
    models: Source | Sequence[Source],
    output_dir: str | PathLike[str],
    settings: dict[str, Any],
    part: str = "test",
    split: str = "auto",
    device: torch.device | str | None = None,
) -> list[dict[str, Any]]:
    """Write `metrics.csv` (means), `scores.csv` (each square) and `report.html`."""
    folder, loaded = Path(output_dir), Synthesizers.load(models, device).models
    methods: dict[str, Method] = {}
    for name, model in zip(model_names(loaded, [LOOKUP]), loaded, strict=True):
        if not set(model.card.contrasts) & set(data.contrasts):
            raise InputError(f"{data} has no {model.card.subject} for {model.folder}. Add it.")
        check_scale(model, data.levels, data)
        check_optics(model.card.data.get("optics", {}), data.optics, data)
        methods[name] = partial(_apply, model)
    fitted_on, scored, description = choose_scored(
        data, loaded, part, split, partial(split_cases, data)
    )
    title = f"evaluate {', '.join(methods)}"
    with reporting(folder, data.inputs, SYNTHESIS, title, settings) as (stage, run):
        methods[LOOKUP], squares = fit_lookup(data, fitted_on), SquareCrops(data, scored)
        rows = score_squares(squares, methods)
        if not rows:
            raise InputError(f"{data} shows no tissue in that part. Check its scale and range.")
        results, gallery = summarise_squares(rows), draw_gallery(squares, methods)
        write_csv(stage / "metrics.csv", results)
        write_csv(stage / "scores.csv", rows)
        metadata = {"origin": origin(data.simulated), "description": description}
        write_report(stage, "synthesis.html", results=results, gallery=gallery, **metadata)
        overall = of_every_tissue(results)
        run.log_metrics(
            {f"{metric_name(r['method'])}/{r['contrast']}_ssim": r["ssim"] for r in overall}
        )
    for row in overall:
        workers.say(f"{row['contrast']}, {row['method']}: masked SSIM {row['ssim']:.3f}")
    workers.say(f"{metadata['origin']} images. The report is {folder / REPORT}")
    return results


def _apply(model: SynthesisModel, item: Item) -> dict[str, Estimate]:
    return model.estimate(item["image"][0])
