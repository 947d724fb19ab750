"""An evaluation from start to finish: its tables, its report and its MLflow run."""

import math
from os import PathLike
from pathlib import Path
from typing import Any

from octmonai import workers
from octmonai.evaluation.evaluator import RestorationEvaluator
from octmonai.evaluation.figures import comparison, curves
from octmonai.evaluation.rendering import render
from octmonai.evaluation.reporting import reporting
from octmonai.evaluation.summary import TITLES, Result, summarise, write_csv


def evaluate(
    evaluator: RestorationEvaluator,
    output_dir: str | PathLike[str],
    experiment: str,
    settings: dict[str, Any],
) -> list[Result]:
    """Write `metrics.csv` (means), `scores.csv` (each B-scan) and `report.html`."""
    folder, plan = Path(output_dir), evaluator.plan
    names = dict.fromkeys(entry.name for entries in plan.entries.values() for entry in entries)
    settings = settings | {"scanner_profile": repr(plan.scanner), "scored": plan.description}
    name = f"evaluate {', '.join(names)}"
    with reporting(folder, plan.recording.inputs, experiment, name, settings) as (stage, run):
        evaluator.run()
        results = summarise(evaluator.rows)
        means = [{"method": r.method, "bits": r.bits, **r.mean} for r in results]
        write_csv(stage / "metrics.csv", means)
        write_csv(stage / "scores.csv", evaluator.rows)
        pictures = {
            bits: comparison(example, bits, plan.scanner.bits)
            for bits, example in evaluator.examples.items()
        }
        chart = curves(results)
        titles = {
            key: title for key, title in TITLES.items() if any(key in r.mean for r in results)
        }
        page = render(
            "restoration.html",
            plan=plan,
            results=results,
            titles=titles,
            chart=chart,
            pictures=pictures,
        )
        (stage / "report.html").write_text(page, "utf-8")
        for result in results:  # the step is the bit depth, so that the UI draws the same curves
            finite = {k: v for k, v in result.mean.items() if math.isfinite(v)}
            run.log_metrics({f"{result.method}/{k}": v for k, v in finite.items()}, result.bits)
        run.log_files(
            {"curves.png": chart} | {f"samples/{b}_bits.jpg": p for b, p in pictures.items()}
        )
    workers.say(_psnr_table(results), f"The report is {folder / 'report.html'}")
    return results


def _psnr_table(results: list[Result]) -> str:
    depths = sorted({result.bits for result in results})
    table: dict[str, dict[int, str]] = {"PSNR in dB, at bits": {bits: str(bits) for bits in depths}}
    for result in results:
        table.setdefault(result.method, {})[result.bits] = f"{result.mean['psnr']:.2f}"
    width = max(map(len, table))
    lines = (
        name.ljust(width) + "".join(row.get(b, "").rjust(8) for b in depths)
        for name, row in table.items()
    )
    return "\n".join(lines)
