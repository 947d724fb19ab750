"""`evaluate synthesis`: its tables, its report and its MLflow run."""

from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from octmonai import workers
from octmonai.data.polarization import Squares
from octmonai.data.subjects import split_cases
from octmonai.errors import InputError
from octmonai.evaluation.held_out import held_out
from octmonai.evaluation.rendering import REPORT, origin, write_csv, write_report
from octmonai.evaluation.reporting import reporting
from octmonai.evaluation.synthesis import (
    LOOKUP,
    Item,
    Method,
    draw_gallery,
    fit_lookup,
    of_every_tissue,
    score_squares,
    summarise_squares,
)
from octmonai.inference.model import Model
from octmonai.inference.synthesis import (
    Estimate,
    Sources,
    as_synthesizers,
    check_optics,
    check_scale,
    estimate,
)
from octmonai.locations import SYNTHESIS
from octmonai.recordings.polarization import PolarizationSet


def evaluate_synthesis(
    data: PolarizationSet,
    models: Sources,
    output_dir: str | PathLike[str],
    settings: dict[str, Any],
    part: str = "test",
    split: str = "auto",
    device: torch.device | str | None = None,
) -> list[dict[str, Any]]:
    """Write `metrics.csv` (means), `scores.csv` (each square) and `report.html`."""
    folder, loaded = Path(output_dir), as_synthesizers(models, device)
    methods: dict[str, Method] = {}
    for number, model in enumerate(loaded):
        if not set(model.card.contrasts) & set(data.contrasts):
            raise InputError(f"{data} has no {model.card.subject} for {model.folder}. Add it.")
        check_scale(model, data.levels, data)
        check_optics(model.card.data.get("optics", {}), data.optics, data)
        name = "_".join([model.card.method, *model.card.contrasts * bool(model.card.picture_size)])
        methods[f"{name}_{number + 1}" if name in methods else name] = partial(_apply, model)
    fitted_on, scored, description = held_out(data, loaded, part, split, partial(split_cases, data))
    title = f"evaluate {', '.join(methods)}"
    with reporting(folder, data.inputs, SYNTHESIS, title, settings) as (stage, run):
        methods[LOOKUP], squares = fit_lookup(data, fitted_on), Squares(data, scored)
        rows = score_squares(squares, methods)
        if not rows:
            raise InputError(f"{data} shows no tissue in that part. Check its scale and range.")
        results, gallery = summarise_squares(rows), draw_gallery(squares, methods)
        write_csv(stage / "metrics.csv", results)
        write_csv(stage / "scores.csv", rows)
        facts = {"origin": origin(data.simulated), "description": description}
        write_report(stage, "synthesis.html", results=results, gallery=gallery, **facts)
        overall = of_every_tissue(results)
        run.log_metrics({f"{r['method']}/{r['contrast']}_ssim": r["ssim"] for r in overall})
    for row in overall:
        workers.say(f"{row['contrast']}, {row['method']}: masked SSIM {row['ssim']:.3f}")
    workers.say(f"{facts['origin']} images. The report is {folder / REPORT}")
    return results


def _apply(model: Model, item: Item) -> dict[str, Estimate]:
    return estimate(model, item["image"][0])
